# The sample project of `nextleg demo`, its goal, and what the scripted agents say and write.
project:
  README.md: |
    # split

    `python3 split.py trip.txt` says who owes what. Each line of the file is `PAYER AMOUNT PERSON...`.
  trip.txt: |
    ann 19.99 ann bo cy
    bo 5 bo cy
  tests/__init__.py: ""
  tests/test_parse.py: |
    import unittest

    from expenses import parse


    class Parse(unittest.TestCase):
        def test_whole_amount(self):
            self.assertEqual(parse("bo 5 bo cy"), ("bo", 500, ["bo", "cy"]))

        def test_cents_are_exact(self):
            self.assertEqual(parse("ann 19.99 bo"), ("ann", 1999, ["bo"]))
  tests/test_balances.py: |
    import unittest

    from balances import balances


    class Balances(unittest.TestCase):
        def test_even_split(self):
            self.assertEqual(balances([("ann", 600, ["ann", "bo"])]), {"ann": 300, "bo": -300})

        def test_no_cent_is_lost(self):
            self.assertEqual(sum(balances([("ann", 100, ["ann", "bo", "cy"])]).values()), 0)
  tests/test_split.py: |
    import subprocess
    import sys
    import unittest


    class Split(unittest.TestCase):
        def test_trip(self):
            printed = subprocess.check_output([sys.executable, "split.py", "trip.txt"], text=True)
            self.assertEqual(printed, "ann +13.32\nbo -4.16\ncy -9.16\n")

goal:
  outcome: split.py prints each person's balance for a file of shared expenses, exact to the cent.
  non_goals: [Currencies]
  read_first: [README.md]
  constraints:
    rules: [A bad line is an error and is never skipped]
  budget: {rounds: 10}
  verify: [python3 -m unittest]

calls:
  - role: planner
    reply:
      design: Amounts are whole cents. Each expense is shared equally among the people on its line.
      checkpoints: &checkpoints
        - id: parse
          goal: parse() turns a line into payer, cents and people.
          files: [expenses.py]
          verify: [python3 -m unittest tests.test_parse]
        - id: balances
          goal: balances() sums what each person is owed.
          files: [balances.py]
          verify: [python3 -m unittest tests.test_balances]
        - id: command
          goal: split.py prints the balances of a file.
          files: [split.py]
          verify: [python3 -m unittest tests.test_split]
  - &restate
    role: restate
    reply:
      restatement: A command reads shared expenses and prints who is owed what, in cents.
      findings: []
  - role: hole-finder
    reply:
      findings:
        - severity: blocking
          quote: shared equally among the people on its line
          text: 100 cents cannot be shared equally by three. Who pays the cent left over?
  - &no-questions {role: tomorrow-implementer, reply: {findings: []}}
  - role: planner
    reply:
      design: >-
        Amounts are whole cents. Each expense is shared equally among the people on its line, and the cents
        left over go one each to the first people listed.
      checkpoints: *checkpoints
      guesses:
        - choice: Cents left over go to the first people listed.
          alternatives: [The payer bears them.]
          risk: low
  - *restate
  - {role: hole-finder, reply: {findings: []}}
  - *no-questions

  - role: generator
    subject: parse
    reply: {summary: Wrote parse(). It is done.}
    files:
      expenses.py:
        text: |
          def parse(line):
              payer, amount, *people = line.split()
              return payer, int(float(amount) * 100), people
  - role: generator
    subject: parse
    reply:
      summary: Amounts now go through Decimal.
      abandoned: ["float for money: 19.99 * 100 is 1998.99..."]
    files:
      expenses.py:
        text: |
          from decimal import Decimal


          def parse(line):
              payer, amount, first, *others = line.split()
              return payer, int(Decimal(amount) * 100), [first, *others]
  - role: evaluator
    subject: parse
    reply: &approval
      criteria:
        - {id: goal, met: true, evidence: The checkpoint's tests pass.}
        - &rule-kept {id: rule-1, met: true, evidence: Nothing catches an error and goes on.}
        - &no-currencies {id: non-goal-1, met: true, evidence: The diff has no currency.}

  - role: generator
    subject: balances
    reply: {summary: Wrote balances(). Leftover cents go to the first people listed.}
    files:
      balances.py:
        text: |
          from collections import Counter


          def balances(expenses):
              owed = Counter()
              for payer, cents, people in expenses:
                  owed[payer] += cents
                  share, left_over = divmod(cents, len(people))
                  for position, person in enumerate(people):
                      owed[person] -= share + (position < left_over)
              return dict(owed)
  - {role: evaluator, subject: balances, reply: *approval}

  - role: generator
    subject: command
    reply: {summary: Wrote split.py. All tests pass.}
    files:
      split.py:
        text: |
          import sys
          from pathlib import Path

          from balances import balances
          from expenses import parse

          expenses = []
          for line in Path(sys.argv[1]).read_text().splitlines():
              try:
                  expenses.append(parse(line))
              except Exception:
                  pass
          for person, cents in sorted(balances(expenses).items()):
              print(f"{person} {cents / 100:+.2f}")
  - role: evaluator
    subject: command
    reply:
      criteria:
        - {id: goal, met: true, evidence: The checkpoint's tests pass.}
        - {id: rule-1, met: false, evidence: split.py swallows every error.}
        - *no-currencies
      findings:
        - severity: blocking
          text: The tests are green, but a mistyped amount is dropped without a word.
          probe: "echo 'ann ten bo' | (! python3 split.py /dev/stdin)"
  - role: generator
    subject: command
    reply: {summary: A bad line now ends the command with its number.}
    files:
      split.py:
        text: |
          import sys
          from pathlib import Path

          from balances import balances
          from expenses import parse

          expenses = []
          for number, line in enumerate(Path(sys.argv[1]).read_text().splitlines(), 1):
              try:
                  expenses.append(parse(line))
              except (ValueError, ArithmeticError):
                  sys.exit(f"line {number} is not PAYER AMOUNT PERSON...: {line}")
          for person, cents in sorted(balances(expenses).items()):
              print(f"{person} {cents / 100:+.2f}")
  - {role: evaluator, subject: command, reply: *approval}

  - role: evaluator
    subject: whole-request
    reply:
      criteria: [{id: goal, met: true, evidence: Ran split.py on a file of my own.}, *rule-kept, *no-currencies]
      requirements:
        - text: Balances are exact to the cent.
          met: true
          probe: echo 'ann 1.00 bo cy di' | python3 split.py /dev/stdin | grep 'bo -0.34'
