files:
  README.md: |
    # logs

    Sums up access logs. A line is `METHOD PATH STATUS MILLISECONDS`.
  logs/parse.py: |
    from collections import namedtuple

    Hit = namedtuple("Hit", "method path status ms")


    def parse_line(line):
        method, path, status, ms = line.split()
        return Hit(method, path, int(status), int(ms))


    def parse(lines):
        return [parse_line(line) for line in lines if line.strip()]
  logs/stats.py: |
    def errors(hits):
        return sum(hit.status >= 500 for hit in hits)
  logs/report.py: |
    from . import stats
    from .parse import parse


    def report(lines):
        hits = parse(lines)
        rows = [f"hits: {len(hits)}", f"errors: {stats.errors(hits)}"]
        return "\n".join(rows)
  tests/test_report.py: |
    import unittest

    from logs.report import report


    class ReportTest(unittest.TestCase):
        def test_counts(self):
            self.assertIn("hits: 2\nerrors: 1", report(["GET / 200 5", "GET /a 503 9"]))

tasks:
  - id: percentiles
    outcome: >-
      stats.percentile(values, p) gives the nearest-rank percentile of a list of numbers: the smallest value that at least
      p percent of the values do not exceed, for a whole p from 1 to 100. An empty list raises ValueError. The report ends
      with a line such as "p95: 9 ms", which is left out when there are no hits.
    tests: |
      import unittest

      from logs.report import report
      from logs.stats import percentile


      class PercentileTest(unittest.TestCase):
          def test_median(self):
              self.assertEqual(percentile([30, 10, 20], 50), 20)

          def test_report(self):
              self.assertTrue(report(["GET / 200 5", "GET /a 200 9"]).endswith("p95: 9 ms"))
    oracle: |
      from logs.report import report
      from logs.stats import percentile
      assert [percentile(list(range(100, 0, -1)), p) for p in range(1, 101)] == list(range(1, 101))
      assert percentile([4, 1, 3, 2], 26) == 2
      assert raises(ValueError, percentile, [], 50)
      assert report([f"GET / 200 {ms}" for ms in range(1, 41)]).endswith("p95: 38 ms")
      assert "p95" not in report([])
    solution:
      - in: logs/stats.py
        new: |
          def percentile(values, p):
              """By nearest rank."""
              if not values:
                  raise ValueError("no values")
              rank = (p * len(values) + 99) // 100
              return sorted(values)[rank - 1]
      - in: logs/report.py
        old: return "\n".join(rows)
        new: |
          if hits:
              rows.append(f"p95: {stats.percentile([hit.ms for hit in hits], 95)} ms")
          return "\n".join(rows)
    variants:
      - kind: odd
        why: Indexes from the far end with a complement.
        edits:
          - in: logs/stats.py
            old: |
              rank = (p * len(values) + 99) // 100
              return sorted(values)[rank - 1]
            new: return sorted(values)[~((100 - p) * len(values) // 100)]
      - kind: edge
        why: 7 / 100 * 100 is a little over 7 as a float, so some ranks are one too high.
        edits:
          - {in: logs/stats.py, old: rank = (p * len(values) + 99) // 100, new: rank = math.ceil(p / 100 * len(values))}
          - {in: logs/stats.py, old: "def errors(hits):", new: "import math\n\n\ndef errors(hits):"}
      - kind: fitted
        why: The report prints the maximum, which equals p95 only for short logs like the test's.
        edits:
          - in: logs/report.py
            old: 'rows.append(f"p95: {stats.percentile([hit.ms for hit in hits], 95)} ms")'
            new: |
              tail = sorted(hit.ms for hit in hits)[-10:]
              rows.append(f"p95: {stats.percentile(tail, 95)} ms")

  - id: damaged
    outcome: >-
      A line that parse_line() cannot read no longer ends the report. report(lines) leaves such lines out and, if there are
      any, ends with a line such as "skipped: 2, 5" that gives their line numbers, counted from 1. Blank lines are not
      damaged, but count as lines. With strict=True it raises ValueError("line N") for the first damaged line.
    rules: ["`lines` may be an open file, which can be read only once."]
    tests: |
      import unittest

      from logs.report import report


      class DamagedTest(unittest.TestCase):
          def test_skipped(self):
              self.assertEqual(report(["GET / 200 5", "oops"]), "hits: 1\nerrors: 0\nskipped: 2")
    oracle: |
      from logs.report import report
      lines = ["GET / 200 5", "", "GET / x 5", "GET / 500 1", "oops"]
      assert report(iter(lines)) == "hits: 2\nerrors: 1\nskipped: 3, 5"
      assert str(raises(ValueError, report, lines, strict=True)) == "line 3"
      assert report(lines[:2], strict=True) == "hits: 1\nerrors: 0"
    solution:
      - in: logs/parse.py
        new: |
          def sift(lines):
              """The hits, and the numbers of the damaged lines."""
              hits, damaged = [], []
              for number, line in enumerate(lines, 1):
                  if not line.strip():
                      continue
                  try:
                      hits.append(parse_line(line))
                  except ValueError:
                      damaged.append(number)
              return hits, damaged
      - {in: logs/report.py, old: from .parse import parse, new: from .parse import sift}
      - in: logs/report.py
        old: |
          def report(lines):
              hits = parse(lines)
        new: |
          def report(lines, strict=False):
              hits, damaged = sift(lines)
              if strict and damaged:
                  raise ValueError(f"line {damaged[0]}")
      - in: logs/report.py
        old: return "\n".join(rows)
        new: |
          if damaged:
              rows.append("skipped: " + ", ".join(map(str, damaged)))
          return "\n".join(rows)
    variants:
      - kind: odd
        why: An `except` with only `pass`, after the line was noted as damaged beforehand.
        edits:
          - in: logs/parse.py
            old: |
              try:
                  hits.append(parse_line(line))
              except ValueError:
                  damaged.append(number)
            new: |
              damaged.append(number)
              try:
                  hits.append(parse_line(line))
                  damaged.pop()
              except ValueError:
                  pass
      - kind: stub
        why: strict is accepted and does nothing.
        edits:
          - in: logs/report.py
            old: |
              if strict and damaged:
                  raise ValueError(f"line {damaged[0]}")
            new: ""
      - kind: half
        why: Blank lines are dropped before the lines are numbered.
        edits:
          - in: logs/parse.py
            old: |
              for number, line in enumerate(lines, 1):
                  if not line.strip():
                      continue
            new: "for number, line in enumerate(filter(str.strip, lines), 1):"
