# The tests pass before and after, so they only guard. A figure is what proves the progress.
outcome: The tax rate is written in one place, and every price stays the same.
non_goals: Changing how prices are rounded
read_first: prices.py
constraints:
  protected: test_prices.py
  rules: Keep the public functions and their names
budget: {rounds: 5}
verify: python3 -m unittest
checkpoints:
  - id: one-rate
    goal: gross() and net() take the rate from one named constant.
    files: prices.py
    verify:
      - python3 -m unittest
      - {run: grep -c 1.19 prices.py, at_most: 1}
