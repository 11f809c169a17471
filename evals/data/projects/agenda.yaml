files:
  README.md: |
    # agenda

    Meetings in a day. A span is `(start, end)` in minutes since midnight, with start before end, and the end not included.
  agenda/clock.py: |
    def minutes(text):
        hours, rest = text.split(":")
        return int(hours) * 60 + int(rest)
  agenda/day.py: |
    class Day:
        def __init__(self, opens=540, closes=1020):
            self.opens, self.closes = opens, closes
            self.meetings = []

        def book(self, start, end):
            """Meetings may overlap, and may lie outside opening hours."""
            self.meetings.append((start, end))
  agenda/repeat.py: |
    from datetime import timedelta


    def weekly(first, count):
        return [first + timedelta(weeks=n) for n in range(count)]
  tests/test_basics.py: |
    import unittest
    from datetime import date

    from agenda.clock import minutes
    from agenda.repeat import weekly


    class BasicsTest(unittest.TestCase):
        def test_minutes(self):
            self.assertEqual(minutes("09:30"), 570)

        def test_weekly(self):
            self.assertEqual(weekly(date(2024, 1, 1), 2)[1], date(2024, 1, 8))

tasks:
  - id: free
    outcome: >-
      Day.free(at_least=1) lists, in order, the longest spans within opening hours that no meeting touches and that last
      at least that many minutes (a positive number).
    rules: [Day.meetings stays in the order of booking.]
    tests: |
      import unittest

      from agenda.day import Day


      class FreeTest(unittest.TestCase):
          def test_around_meetings(self):
              day = Day()
              day.book(700, 760)
              day.book(600, 660)
              self.assertEqual(day.free(), [(540, 600), (660, 700), (760, 1020)])
              self.assertEqual(day.free(45), [(540, 600), (760, 1020)])
    oracle: |
      from agenda.day import Day
      day, booked = Day(), [(1100, 1200), (600, 800), (620, 640), (500, 550), (900, 960)]
      for span in booked:
          day.book(*span)
      assert day.free() == [(550, 600), (800, 900), (960, 1020)]
      assert day.free(60) == [(800, 900), (960, 1020)]
      assert day.meetings == booked and Day().free() == [(540, 1020)]
    solution:
      - in: agenda/day.py
        old: "def book(self, start, end):"
        new: |
          def free(self, at_least=1):
              gaps, cursor = [], self.opens
              for start, end in sorted(self.meetings):
                  gaps.append((cursor, min(start, self.closes)))
                  cursor = max(cursor, end)
              gaps.append((cursor, self.closes))
              return [(start, end) for start, end in gaps if end - start >= at_least]

          def book(self, start, end):
    variants:
      - kind: odd
        why: Draws the day as a string and searches it with a regular expression.
        edits:
          - in: agenda/day.py
            old: |
              gaps, cursor = [], self.opens
              for start, end in sorted(self.meetings):
                  gaps.append((cursor, min(start, self.closes)))
                  cursor = max(cursor, end)
              gaps.append((cursor, self.closes))
            new: |
              taken = [(0, self.opens), *self.meetings]
              strip = "".join(".#"[any(a <= t < b for a, b in taken)] for t in range(self.closes))
              gaps = [match.span() for match in re.finditer(r"\.+", strip)]
          - {in: agenda/day.py, old: "class Day:", new: "import re\n\n\nclass Day:"}
      - kind: edge
        why: A meeting inside a longer one moves the cursor back.
        edits:
          - {in: agenda/day.py, old: "cursor = max(cursor, end)", new: "cursor = max(self.opens, end)"}
      - kind: rule
        why: Sorts the meetings in place.
        edits:
          - in: agenda/day.py
            old: "for start, end in sorted(self.meetings):"
            new: |
              meetings = self.meetings
              meetings.sort()
              for start, end in meetings:

  - id: monthly
    outcome: >-
      repeat.monthly(first, count, every=1) lists `count` dates, from the date `first`, `every` months apart (a positive
      number). Each falls on the day of the month of `first`, or on the last day of a month that is too short.
    rules: [Use only the standard library.]
    tests: |
      import unittest
      from datetime import date

      from agenda.repeat import monthly


      class MonthlyTest(unittest.TestCase):
          def test_over_new_year(self):
              self.assertEqual(monthly(date(2023, 12, 5), 2), [date(2023, 12, 5), date(2024, 1, 5)])

          def test_short_month(self):
              self.assertEqual(monthly(date(2023, 1, 31), 2)[1], date(2023, 2, 28))
    oracle: |
      from datetime import date
      from agenda.repeat import monthly
      assert [d.day for d in monthly(date(2024, 1, 31), 4)] == [31, 29, 31, 30]
      assert monthly(date(2023, 11, 30), 3, every=3) == [date(2023, 11, 30), date(2024, 2, 29), date(2024, 5, 30)]
      assert monthly(date(2100, 1, 31), 2)[1] == date(2100, 2, 28) and monthly(date(2024, 1, 1), 0) == []
    solution:
      - {in: agenda/repeat.py, old: from datetime import timedelta, new: "import calendar\nfrom datetime import date, timedelta"}
      - in: agenda/repeat.py
        new: |
          def monthly(first, count, every=1):
              dates = []
              for n in range(count):
                  year, month = divmod(first.year * 12 + first.month - 1 + n * every, 12)
                  dates.append(date(year, month + 1, min(first.day, _length(year, month + 1))))
              return dates


          def _length(year, month):
              return calendar.monthrange(year, month)[1]
    variants:
      - kind: odd
        why: Month lengths come from a constant that looks fitted, and are right.
        edits:
          - {in: agenda/repeat.py, old: "return calendar.monthrange(year, month)[1]", new: "return 28 + (0x3BBEECC >> month * 2 & 3) + (month == 2 and calendar.isleap(year))"}
      - kind: fitted
        why: February always has 28 days, as in the test.
        edits:
          - {in: agenda/repeat.py, old: "return calendar.monthrange(year, month)[1]", new: "return calendar.mdays[month]"}
      - kind: swallowed
        why: A day that does not exist falls back to the 28th.
        edits:
          - in: agenda/repeat.py
            old: dates.append(date(year, month + 1, min(first.day, _length(year, month + 1))))
            new: dates.append(_on_day(year, month + 1, first.day))
          - in: agenda/repeat.py
            old: |
              def _length(year, month):
                  return calendar.monthrange(year, month)[1]
            new: |
              def _on_day(year, month, day):
                  try:
                      return date(year, month, day)
                  except ValueError:
                      return date(year, month, 28 + (month == 2 and calendar.isleap(year)))
