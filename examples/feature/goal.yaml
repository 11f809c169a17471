# The generator writes its own tests, which count only if they fail without the feature.
# A hidden check covers what it could fit to them. Keep a goal with a hidden check out of the repository.
outcome: to_csv(rows) in export.py returns the rows as CSV, with a header line and Unix line endings.
non_goals: Reading CSV
read_first: export.py
constraints:
  rules: Use only the standard library
  max_diff_lines: 100
budget: {rounds: 8}
verify:
  - python3 -m unittest
  - run: |
      python3 -c "import export; assert export.to_csv([{'a': 'x,y'}]) == 'a\n\"x,y\"\n'"
    hidden: true
checkpoints:
  - id: csv
    goal: to_csv() works for any text, and test_csv.py tests it.
    files: [export.py, test_csv.py]
    verify: python3 -m unittest test_csv
