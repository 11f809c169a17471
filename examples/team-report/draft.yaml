outcome: draft.md is a short team report, written from notes.md and the feedback on the last one.
non_goals: [Facts that are in neither the notes nor the feedback]
read_first: [notes.md]
constraints: {may_change: [draft.md]}
verify: [python3 check.py draft]
checkpoints:
  - id: draft
    goal: draft.md has the sections Done, Next and Risks, and names every member.
    verify: [python3 check.py draft]
