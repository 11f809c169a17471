# One checkpoint of your own: no planner and no review, just the generator, the checks and the evaluator.
outcome: pages() keeps the last page when it is not full.
non_goals: Changing its signature
read_first: pages.py
budget: {rounds: 5}
verify: python3 -m unittest
checkpoints:
  - id: last-page
    goal: Every item is on exactly one page, and no page is empty.
    files: pages.py
    verify: python3 -m unittest
