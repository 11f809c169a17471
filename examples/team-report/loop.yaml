goal: The team gets a report with a card for each task, twice a week.
schedule: "0 11 * * MON,THU"
timezone: Europe/Berlin
workspace: workspace
budget: {rounds: 12, usd: 3}
daily_budget: {usd: 5}

steps:
  - {id: draft, goal: draft.yaml}

  - id: invite
    action: python3 chat.py invite
    ask: false
    verify: [python3 chat.py was-sent]

  - id: suggestions
    wait:
      files: inbox/suggestions/*.md
      count: 3
      settle: 5m
      deadline: 4h
      remind: python3 chat.py remind suggestions

  - {id: final, goal: final.yaml}

  - id: cards
    run: python3 cards.py draw
    verify: [python3 cards.py check]

  # The page is unlisted, so nobody sees it before the post.
  - id: upload
    action: python3 chat.py upload
    ask: false
    verify: [python3 chat.py was-uploaded]

  - id: link
    verify: [python3 chat.py link-opens]

  - id: post
    action: python3 chat.py post
    verify: [python3 chat.py was-posted]

  - id: feedback
    wait:
      files: inbox/feedback/*.md
      count: 3
      fresh: true
      deadline: 1d
      remind: python3 chat.py remind feedback
      grace: 1d
    routes: {overdue: write-back}
