outcome: report.md is the draft with the members' suggestions worked in, and tasks.json gives each member a task.
non_goals: [Facts that are in neither the draft nor the suggestions]
read_first: [draft.md]
constraints:
  may_change: [report.md, tasks.json]
  rules: [Every file in inputs/suggestions/ is either followed or answered.]
verify: [python3 check.py final]
checkpoints:
  - id: final
    goal: >-
      report.md has the sections Done, Next, Risks and Suggestions, the last naming everyone who made one.
      tasks.json is a list of {"owner", "task"}, with at least one for each member.
    verify: [python3 check.py final]
