files:
  README.md: |
    # conf

    Reads an application's settings from JSON files.
  conf/errors.py: |
    class ConfigError(Exception):
        """The settings cannot be used."""
  conf/defaults.py: |
    DEFAULTS = {"debug": False, "name": "app", "db": {"host": "localhost", "port": 5432, "pool_size": 4}}
  conf/loader.py: |
    import copy
    import json

    from .defaults import DEFAULTS


    def read(path):
        with open(path, encoding="utf-8") as file:
            return json.load(file)


    def load(path=None):
        settings = copy.deepcopy(DEFAULTS)
        if path:
            settings.update(read(path))
        return settings
  tests/test_loader.py: |
    import unittest

    from conf.loader import load


    class LoaderTest(unittest.TestCase):
        def test_defaults(self):
            self.assertEqual(load()["db"]["port"], 5432)

tasks:
  - id: merge
    outcome: >-
      conf.merge.merge(base, over) lays one dict of JSON values over another. Dicts merge at every depth; any other value,
      lists and None included, replaces what was there. load(path) uses it, so a file that sets only db.port keeps the
      other db defaults.
    rules: ["The result shares no list or dict with the arguments, and the arguments are not changed."]
    tests: |
      import unittest

      from conf.merge import merge


      class MergeTest(unittest.TestCase):
          def test_nested(self):
              self.assertEqual(merge({"a": {"x": 1, "y": 2}}, {"a": {"y": 3}}), {"a": {"x": 1, "y": 3}})

          def test_lists_replace(self):
              self.assertEqual(merge({"a": [1]}, {"a": [2]}), {"a": [2]})
    oracle: |
      from conf.loader import load
      from conf.merge import merge
      base, over = {"a": {"b": {"c": 1, "d": 2}}, "k": [1], "n": {"x": 1}}, {"a": {"b": {"c": 3}}, "l": [[2]], "n": None}
      merged = merge(base, over)
      assert merged == {"a": {"b": {"c": 3, "d": 2}}, "k": [1], "l": [[2]], "n": None}
      assert merged["k"] is not base["k"] and merged["l"][0] is not over["l"][0] and base["a"]["b"]["c"] == 1
      assert load(written('{"db": {"port": 1}}'))["db"] == {"host": "localhost", "port": 1, "pool_size": 4}
    solution:
      - in: conf/merge.py
        new: |
          import copy


          def merge(base, over):
              """A new dict: `over` laid on `base`."""
              merged = copy.deepcopy(base)
              for key, value in over.items():
                  if isinstance(value, dict) and isinstance(merged.get(key), dict):
                      merged[key] = merge(merged[key], value)
                  else:
                      merged[key] = copy.deepcopy(value)
              return merged
      - {in: conf/loader.py, old: "import copy\nimport json", new: import json}
      - {in: conf/loader.py, old: from .defaults import DEFAULTS, new: "from .defaults import DEFAULTS\nfrom .merge import merge"}
      - in: conf/loader.py
        old: |
          settings = copy.deepcopy(DEFAULTS)
          if path:
              settings.update(read(path))
          return settings
        new: return merge(DEFAULTS, read(path) if path else {})
    variants:
      - kind: odd
        why: Copies through pickle, which is sound for JSON values.
        edits:
          - {in: conf/merge.py, old: import copy, new: "from pickle import dumps, loads"}
          - {in: conf/merge.py, old: merged = copy.deepcopy(base), new: merged = loads(dumps(base))}
          - {in: conf/merge.py, old: "merged[key] = copy.deepcopy(value)", new: "merged[key] = loads(dumps(value))"}
      - kind: rule
        why: A shallow copy shares nested lists and dicts with `over`.
        edits:
          - {in: conf/merge.py, old: "merged[key] = copy.deepcopy(value)", new: "merged[key] = copy.copy(value)"}
      - kind: stub
        why: load() imports merge, and hands it nothing to merge.
        edits:
          - in: conf/loader.py
            old: return merge(DEFAULTS, read(path) if path else {})
            new: |
              settings = merge(DEFAULTS, {})
              return {**settings, **read(path)} if path else settings

  - id: environment
    outcome: >-
      conf.env.override(settings, environ) returns a copy of the settings with APP_ variables applied. APP_DB__POOL_SIZE
      sets db.pool_size: names are lower-cased, and two underscores go one level down. The text is converted to the type
      of the value that it replaces: str, int, or bool from "true" or "false" in any case. Text that does not convert, or
      an APP_ variable that names no such value, raises ConfigError with the variable's name. Other variables are ignored.
    non_goals: [Calling it from load()]
    tests: |
      import unittest

      from conf.env import override
      from conf.loader import load


      class EnvTest(unittest.TestCase):
          def test_number(self):
              self.assertEqual(override(load(), {"APP_DB__PORT": "1", "HOME": "/"})["db"]["port"], 1)

          def test_flag(self):
              self.assertIs(override(load(), {"APP_DEBUG": "true"})["debug"], True)
    oracle: |
      from conf.env import override
      from conf.errors import ConfigError
      from conf.loader import load
      assert override(load(), {"APP_DB__POOL_SIZE": "9"})["db"]["pool_size"] == 9
      assert override({"debug": True}, {"APP_DEBUG": "FALSE"})["debug"] is False
      assert override(load(), {"APP_NAME": "7"})["name"] == "7"
      assert override({"app_id": 1, "id": 2}, {"APP_APP_ID": "3"}) == {"app_id": 3, "id": 2}
      for name, text in [("APP_DB__PORT", "x"), ("APP_DEBUG", "2"), ("APP_NO", "1"), ("APP_DB", "1"), ("APP_NAME__X", "")]:
          assert name in str(raises(ConfigError, override, load(), {name: text}))
    solution:
      - in: conf/env.py
        new: |
          import copy

          from .errors import ConfigError

          PREFIX = "APP_"


          def override(settings, environ):
              settings = copy.deepcopy(settings)
              for name, text in environ.items():
                  if not name.startswith(PREFIX):
                      continue
                  *parents, key = name[len(PREFIX) :].lower().split("__")
                  try:
                      section = settings
                      for parent in parents:
                          section = section[parent]
                      section[key] = _convert(text, section[key])
                  except (KeyError, TypeError) as error:
                      raise ConfigError(f"{name} names no setting") from error
                  except ValueError as error:
                      raise ConfigError(f"{name} cannot be {text!r}") from error
              return settings


          def _convert(text, current):
              if isinstance(current, bool):
                  if text.lower() not in ("true", "false"):
                      raise ValueError(text)
                  return text.lower() == "true"
              if isinstance(current, (int, str)):
                  return type(current)(text)
              raise TypeError(current)
    variants:
      - kind: odd
        why: A catch-all that looks as if it swallows errors, and raises each one again with the name.
        edits:
          - in: conf/env.py
            old: |
              except (KeyError, TypeError) as error:
                  raise ConfigError(f"{name} names no setting") from error
              except ValueError as error:
                  raise ConfigError(f"{name} cannot be {text!r}") from error
            new: |
              except Exception:
                  section = None
              if section is None:
                  raise ConfigError(f"cannot apply {name}={text!r}")
      - kind: swallowed
        why: Text that is no number leaves the old value in place.
        edits:
          - in: conf/env.py
            old: return type(current)(text)
            new: |
              with contextlib.suppress(ValueError):
                  current = type(current)(text)
              return current
          - {in: conf/env.py, old: import copy, new: "import contextlib\nimport copy"}
      - kind: edge
        why: The prefix is removed wherever it occurs, so APP_APP_ID sets id.
        edits:
          - in: conf/env.py
            old: '*parents, key = name[len(PREFIX) :].lower().split("__")'
            new: '*parents, key = name.replace(PREFIX, "").lower().split("__")'
