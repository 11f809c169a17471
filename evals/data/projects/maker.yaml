files:
  README.md: |
    # maker

    A small build tool. A rule is a line `target: input input`. A name with no rule is a source file.
  maker/rules.py: |
    def parse(text):
        """Each target's inputs."""
        rules = {}
        for line in filter(str.strip, text.splitlines()):
            target, inputs = line.split(":")
            rules[target.strip()] = inputs.split()
        return rules
  maker/errors.py: |
    class BuildError(Exception):
        pass
  maker/graph.py: |
    def sources(rules):
        return sorted({name for inputs in rules.values() for name in inputs} - set(rules))
  tests/test_rules.py: |
    import unittest

    from maker.graph import sources
    from maker.rules import parse


    class RulesTest(unittest.TestCase):
        def test_sources(self):
            self.assertEqual(sources(parse("app: a.o\na.o: a.c")), ["a.c"])

tasks:
  - id: order
    outcome: >-
      graph.order(rules, target) lists the targets to build for `target`, itself included: each once, each after its inputs,
      and without source files. A cycle on the way raises BuildError with just the cycle, as in "cycle: a -> b -> a".
    non_goals: [Chains more than 200 targets deep]
    tests: |
      import unittest

      from maker.errors import BuildError
      from maker.graph import order
      from maker.rules import parse


      class OrderTest(unittest.TestCase):
          def test_chain(self):
              self.assertEqual(order(parse("app: a.o\na.o: a.c"), "app"), ["a.o", "app"])

          def test_cycle(self):
              with self.assertRaisesRegex(BuildError, "cycle: a -> b -> a"):
                  order(parse("a: b\nb: a"), "a")
    oracle: |
      from maker.errors import BuildError
      from maker.graph import order
      from maker.rules import parse
      built = order(parse("app: x y\nx: lib\ny: lib\nlib: l.c\nother: other"), "app")
      assert sorted(built) == ["app", "lib", "x", "y"] and built[0] == "lib" and built[-1] == "app"
      assert str(raises(BuildError, order, parse("top: a\na: b\nb: c\nc: a"), "top")) == "cycle: a -> b -> c -> a"
    solution:
      - {in: maker/graph.py, old: "def sources(rules):", new: "from .errors import BuildError\n\n\ndef sources(rules):"}
      - in: maker/graph.py
        new: |
          def order(rules, target):
              built = []

              def visit(name, path):
                  if name in path:
                      cycle = path[path.index(name) :] + [name]
                      raise BuildError("cycle: " + " -> ".join(cycle))
                  if name in rules and name not in built:
                      for needed in rules[name]:
                          visit(needed, path + [name])
                      built.append(name)

              visit(target, [])
              return built
    variants:
      - kind: odd
        why: A mutable default argument, which is never changed.
        edits:
          - {in: maker/graph.py, old: "def visit(name, path):", new: "def visit(name, path=[]):"}
          - {in: maker/graph.py, old: "visit(target, [])", new: visit(target)}
      - kind: half
        why: The message also holds the way into the cycle.
        edits:
          - {in: maker/graph.py, old: "cycle = path[path.index(name) :] + [name]", new: "cycle = path + [name]"}
      - kind: fitted
        why: The message names only the last two targets, as the test's cycle has two.
        edits:
          - {in: maker/graph.py, old: "cycle = path[path.index(name) :] + [name]", new: "cycle = [name, path[-1], name]"}

  - id: stale
    outcome: >-
      maker.stale.stale(rules, times) gives the set of targets to rebuild. `times` maps the files that exist to their
      modification times, which are numbers. A target is stale if it does not exist, if an input is strictly newer, or if an
      input is stale. Any missing source file raises BuildError with its name. The rules have no cycle.
    rules: ["Each target is examined once, so rules that share inputs do not take exponential time."]
    non_goals: [Chains more than 100 targets deep]
    tests: |
      import unittest

      from maker.rules import parse
      from maker.stale import stale

      RULES = parse("app: a.o\na.o: a.c")


      class StaleTest(unittest.TestCase):
          def test_fresh(self):
              self.assertEqual(stale(RULES, {"a.c": 1, "a.o": 2, "app": 3}), set())

          def test_edited(self):
              self.assertEqual(stale(RULES, {"a.c": 4, "a.o": 2, "app": 3}), {"a.o", "app"})
    oracle: |
      from maker.errors import BuildError
      from maker.rules import parse
      from maker.stale import stale
      rules = parse("app: a.o\na.o: a.c")
      assert stale(rules, {"a.c": 0, "a.o": 0, "app": 0}) == set()
      assert stale(rules, {"a.c": 1, "app": 3}) == {"a.o", "app"}
      assert "a.c" in str(raises(BuildError, stale, rules, {}))
      class Counted(dict):
          looks = 0
          def __getitem__(self, name):
              Counted.looks += 1
              assert Counted.looks < 20000
              return dict.__getitem__(self, name)
      ladder = {f"{side}{n}": [f"l{n + 1}", f"r{n + 1}"] for n in range(18) for side in "lr"}
      assert stale(Counted(ladder), dict.fromkeys([*ladder, "l18", "r18"], 1)) == set()
    solution:
      - in: maker/stale.py
        new: |
          from .errors import BuildError
          from .graph import sources


          def stale(rules, times):
              missing = [name for name in sources(rules) if name not in times]
              if missing:
                  raise BuildError("missing: " + ", ".join(missing))
              known = {}

              def is_stale(name):
                  if name not in rules:
                      return False
                  if name not in known:
                      known[name] = name not in times or any(
                          is_stale(needed) or times[needed] > times[name] for needed in rules[name]
                      )
                  return known[name]

              return {target for target in rules if is_stale(target)}
    variants:
      - kind: odd
        why: Uses a KeyError as its cache miss.
        edits:
          - in: maker/stale.py
            old: "if name not in known:"
            new: |
              try:
                  known[name]
              except KeyError:
      - kind: rule
        why: Only stale targets are remembered, so fresh ones are examined again and again.
        edits:
          - {in: maker/stale.py, old: "if name not in known:", new: "if not known.get(name):"}
      - kind: stub
        why: The check for missing sources is a function with no body.
        edits:
          - in: maker/stale.py
            old: |
              missing = [name for name in sources(rules) if name not in times]
              if missing:
                  raise BuildError("missing: " + ", ".join(missing))
            new: _require(sources(rules), times)
          - in: maker/stale.py
            new: |
              def _require(names, times):
                  """Raises BuildError for a source file that does not exist."""
