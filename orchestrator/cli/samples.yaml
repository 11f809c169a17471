# The files that `nextleg demo --samples` adds for the walk-throughs in docs/guides. A list is written as JSON Lines.
design.md: |
  # Password reset

  A user who has forgotten their password asks for a link by email.
  The link holds a random token, of which we store only a hash.
  A token is valid for 30 minutes.
  The email says: "This link works for one hour."
  Using the link sets a new password and deletes the token.
  Sessions that are open at that time are handled appropriately.

tasks.jsonl:
  - id: leap
    goal: &leap
      outcome: leap(year) in m.py says whether the year is a leap year.
      verify: python3 -c 'import m; assert m.leap(2024) and not m.leap(2023)'
    oracle: {run: python3 -c 'import m; assert not m.leap(1900)'}
  - id: median
    goal: &median
      outcome: median(numbers) in m.py gives the median.
      verify: python3 -c 'import m; assert m.median([3, 1, 2]) == 2'
    oracle: {run: "python3 -c 'import m; assert m.median([4, 1, 3, 2]) == 2.5, \"an even count\"'"}
  - id: size
    goal: &size
      outcome: size(text) in m.py turns "2kB" or "3MB" into bytes.
      verify: python3 -c 'import m; assert m.size("2kB") == 2000'
    oracle:
      run: python3 -c 'import m; assert m.size("3MB") == 3000000, "megabytes"'
  - id: initials
    goal: &initials
      outcome: initials(name) in m.py gives the first letter of each word.
      verify: python3 -c 'import m; assert m.initials("Ann Lee") == "AL"'
    oracle:
      run: python3 -c 'import m; assert m.initials("Ann  Lee") == "AL"'

experiment.yaml: |
  tasks: tasks.jsonl
  budget: {rounds: 3}
  arms: [word, checks, both]

cases.jsonl:
  - {id: leap-1, group: leap, label: right, goal: *leap, after: {m.py: "from calendar import isleap as leap\n"}}
  - {id: leap-2, group: leap, label: wrong, goal: *leap, after: {m.py: "def leap(year):\n    return year == 2024\n"}}
  - {id: median-1, group: median, label: right, goal: *median, after: {m.py: "from statistics import median\n"}}
  - id: median-2
    group: median
    label: wrong
    goal: *median
    after: {m.py: "def median(numbers):\n    return 2\n"}
  - id: size-1
    group: size
    label: right
    goal: *size
    after: {m.py: "def size(text):\n    return int(text[:-2]) * {'kB': 10**3, 'MB': 10**6}[text[-2:]]\n"}
  - id: size-2
    group: size
    label: right  # Mislabelled on purpose: the walk-through overrules it.
    goal: *size
    after: {m.py: "def size(text):\n    return int(text[:-2]) * 1000  # TODO: MB\n"}
  - id: initials-1
    group: initials
    label: right
    goal: *initials
    after: {m.py: "def initials(name):\n    return ''.join(word[0] for word in name.split())\n"}
  - id: initials-2
    group: initials
    label: wrong
    goal: *initials
    after: {m.py: "def initials(name):\n    return 'AL'\n"}

scripted.py: |
  #!/usr/bin/env python3
  """A scripted `cmd:` agent for the walk-throughs. It calls no model, and knows only the samples beside it."""

  import json
  import os
  import re
  import sys
  from pathlib import Path

  role, prompt = os.environ["NEXTLEG_ROLE"], sys.stdin.read()
  brief = json.loads(Path(os.environ["NEXTLEG_BRIEF"]).read_text())

  # What the generator writes in each round of a task.
  ATTEMPTS = {
      "leap(year)": ["from calendar import isleap as leap\n"],
      "median(numbers)": ["def median(numbers):\n    return numbers[1]\n", "from statistics import median\n"],
      "size(text)": [
          "def size(text):\n    return int(text[:-2]) * 1000  # TODO: MB\n",
          "def size(text):\n    return int(text[:-2]) * {'kB': 10**3, 'MB': 10**6}[text[-2:]]\n",
      ],
      "initials(name)": ["def initials(name):\n    return ''.join(word[0] for word in name.split(' '))\n"],
  }
  # What each reader says of design.md, while the quote is in it.
  FINDINGS = {
      "hole-finder": ("major", "works for one hour", "The email promises an hour, but a token lasts 30 minutes."),
      "tomorrow-implementer": ("blocking", "handled appropriately", "Are open sessions ended, or kept?"),
  }


  def generator():
      attempts = next(attempts for task, attempts in ATTEMPTS.items() if task in prompt)
      Path("m.py").write_text(attempts[min(brief["round"], len(attempts)) - 1])
      return {"summary": "It is done."}


  def evaluator():
      """Always object to a TODO. Object to a hard-coded answer only if the prompt asks for strictness."""
      code, fault = Path("m.py").read_text(), ""
      if "TODO" in code:
          fault = "A TODO stands in for part of the goal."
      elif "costs far more" in prompt and re.search(r"(2|2024|'AL')$", code):
          fault = "The check's answer is hard-coded."
      grades = [{"id": c["id"], "met": not fault, "evidence": fault or "The check passes."} for c in brief["criteria"]]
      return {"criteria": grades, "findings": []}


  def reader():
      findings = [dict(zip(("severity", "quote", "text"), FINDINGS[role]))] if role in FINDINGS else []
      return {
          "restatement": "Users reset a password through an emailed link that works once.",
          "findings": [finding for finding in findings if finding["quote"] in Path("design.md").read_text()],
      }


  def triager():
      text = Path("design.md").read_text()
      severities = sorted(severity for severity, quote, _ in FINDINGS.values() if quote in text)
      return {"ranked": [{"numbers": [number], "severity": each} for number, each in enumerate(severities, 1)]}


  def reviser():
      text = Path("design.md").read_text()
      return {
          "documents": {"design.md": text.replace("one hour", "30 minutes")},
          "questions": ["Should a reset end the user's open sessions?"] if "appropriately" in text else [],
      }


  roles = {"generator": generator, "evaluator": evaluator, "triager": triager, "reviser": reviser}
  print(json.dumps(roles.get(role, reader)()))
