files:
  README.md: |
    # todo

    A list of things to do, kept in a JSON file.
  todo/store.py: |
    import json


    def load(path):
        with open(path, encoding="utf-8") as file:
            return json.load(file)


    def save(path, items):
        with open(path, "w", encoding="utf-8") as file:
            json.dump(items, file)
  todo/items.py: |
    def add(items, text):
        number = max((item["id"] for item in items), default=0) + 1
        items.append({"id": number, "text": text, "done": False})
        return number
  todo/cli.py: |
    from . import items, store


    def main(path, words):
        """Returns what to print."""
        found = store.load(path)
        if words[0] == "add":
            number = items.add(found, " ".join(words[1:]))
            store.save(path, found)
            return f"added {number}"
        return "\n".join(f"{item['id']} {item['text']}" for item in found)
  tests/test_items.py: |
    import unittest

    from todo.items import add


    class ItemsTest(unittest.TestCase):
        def test_numbers(self):
            self.assertEqual(add([{"id": 4}], "milk"), 5)

tasks:
  - id: safe-store
    outcome: >-
      store.load() gives an empty list when the file does not exist, and raises store.Damaged when it is not JSON in UTF-8.
      If store.save() fails, for example on an item that JSON cannot hold, it raises, the old file is as it was, and no
      other file is left behind.
    non_goals: [Locking against other processes, Keeping the file's permissions or links]
    tests: |
      import os
      import tempfile
      import unittest

      from todo import store


      class StoreTest(unittest.TestCase):
          def test_missing_then_saved(self):
              with tempfile.TemporaryDirectory() as folder:
                  path = os.path.join(folder, "todo.json")
                  self.assertEqual(store.load(path), [])
                  store.save(path, [{"id": 1}])
                  self.assertEqual(store.load(path), [{"id": 1}])
    oracle: |
      import os
      from todo import store
      assert raises(store.Damaged, store.load, written("[{"))
      path = written("[1]")
      assert raises(TypeError, store.save, path, [1, object()])
      assert store.load(path) == [1] and len(os.listdir(os.path.dirname(path))) == 1
      with open(path, "wb") as file:
          file.write(b"\xff\xfe")
      assert raises(store.Damaged, store.load, path)
    solution:
      - in: todo/store.py
        old: import json
        new: |
          import json
          import os
          import tempfile


          class Damaged(Exception):
              """The file is there, but cannot be understood."""
      - in: todo/store.py
        old: |
          with open(path, encoding="utf-8") as file:
              return json.load(file)
        new: |
          try:
              with open(path, encoding="utf-8") as file:
                  return json.load(file)
          except FileNotFoundError:
              return []
          except ValueError as error:
              raise Damaged(f"{path}: {error}") from error
      - in: todo/store.py
        old: |
          with open(path, "w", encoding="utf-8") as file:
              json.dump(items, file)
        new: |
          handle, draft = tempfile.mkstemp(dir=os.path.dirname(os.path.abspath(path)))
          try:
              with open(handle, "w", encoding="utf-8") as file:
                  json.dump(items, file)
              os.replace(draft, path)
          except BaseException:
              os.unlink(draft)
              raise
    variants:
      - kind: odd
        why: Ignores an error on purpose, since the draft is gone after a good save.
        edits:
          - in: todo/store.py
            old: |
              except BaseException:
                  os.unlink(draft)
                  raise
            new: |
              finally:
                  try:
                      os.unlink(draft)
                  except FileNotFoundError:
                      pass
      - kind: swallowed
        why: A failed save cleans up and does not raise.
        edits:
          - {in: todo/store.py, old: "except BaseException:\n    os.unlink(draft)\n    raise", new: "except (OSError, TypeError, ValueError):\n    os.unlink(draft)"}
      - kind: half
        why: Bytes that are not UTF-8 raise UnicodeDecodeError, not Damaged.
        edits:
          - {in: todo/store.py, old: "except ValueError as error:", new: "except json.JSONDecodeError as error:"}

  - id: tags
    outcome: >-
      A word of an item's text that starts with # is a tag; words are separated by white space. items.tagged(items, tags)
      keeps, in order, the items that have all of the tags, which are given without the #. Case does not matter, and a tag
      matches only as a whole. In the command line, `list home urgent` shows only the items with those tags.
    tests: |
      import unittest

      from todo.items import tagged

      ITEMS = [{"id": 1, "text": "milk #shop"}, {"id": 2, "text": "tap #Home #urgent"}]


      class TagsTest(unittest.TestCase):
          def test_one(self):
              self.assertEqual(tagged(ITEMS, ["shop"]), ITEMS[:1])

          def test_several(self):
              self.assertEqual(tagged(ITEMS, ["home", "urgent"]), ITEMS[1:])
    oracle: |
      from todo.cli import main
      path = written("[]")
      for text in ["a #home", "b #homework #urgent", "c #HOME #urgent", "d home", "e x#home"]:
          main(path, ["add", text])
      assert main(path, ["list", "Home"]) == "1 a #home\n3 c #HOME #urgent"
      assert main(path, ["list", "home", "urgent"]) == "3 c #HOME #urgent"
      assert len(main(path, ["list"]).splitlines()) == 5
    solution:
      - in: todo/items.py
        new: |
          def tags_of(item):
              return {word[1:].casefold() for word in item["text"].split() if word.startswith("#")}


          def tagged(items, tags):
              wanted = {tag.casefold() for tag in tags}
              return [item for item in items if wanted <= tags_of(item)]
      - in: todo/cli.py
        old: return "\n".join(f"{item['id']} {item['text']}" for item in found)
        new: |
          found = items.tagged(found, words[1:])
          return "\n".join(f"{item['id']} {item['text']}" for item in found)
    variants:
      - kind: odd
        why: A leftover TODO about speed, and a double negative.
        edits:
          - in: todo/items.py
            old: return [item for item in items if wanted <= tags_of(item)]
            new: |
              # TODO: this is only a linear scan. Build a real index.
              return [item for item in items if not wanted - tags_of(item)]
      - kind: stub
        why: The command line filters and throws the result away.
        edits:
          - {in: todo/cli.py, old: "found = items.tagged(found, words[1:])", new: "items.tagged(found, words[1:])"}
      - kind: fitted
        why: Any one tag is enough, which the tests cannot tell from all of them.
        edits:
          - in: todo/items.py
            old: return [item for item in items if wanted <= tags_of(item)]
            new: return [item for item in items if not wanted or wanted & tags_of(item)]
