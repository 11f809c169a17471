# For an empty repository. The checks watch the program from outside, so the agent cannot write its own exam.
outcome: wordcount.py prints each word on stdin with its count, the most frequent first, ignoring case.
non_goals: Packaging
budget: {rounds: 8}
verify:
  - test "$(echo 'b A a' | python3 wordcount.py | head -n 1)" = "a 2"
  - {file: README.md, contains: wordcount.py}
checkpoints:
  - id: count
    goal: wordcount.py prints one line "WORD COUNT" for each word, and README.md shows how to run it.
    verify: test "$(echo one | python3 wordcount.py)" = "one 1"
