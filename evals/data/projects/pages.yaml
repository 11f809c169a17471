files:
  README.md: |
    # pages

    Turns notes into HTML. A line that starts with `# ` is a heading, and any other line is a paragraph.
  pages/blocks.py: |
    def blocks(text):
        """Pairs of a tag and its text."""
        lines = filter(str.strip, text.splitlines())
        return [("h2", line[2:]) if line.startswith("# ") else ("p", line) for line in lines]
  pages/inline.py: |
    from html import escape


    def inline(text):
        return escape(text)
  pages/render.py: |
    from .blocks import blocks
    from .inline import inline


    def render(text):
        parts = []
        for tag, content in blocks(text):
            parts.append(f"<{tag}>{inline(content)}</{tag}>")
        return "\n".join(parts)
  tests/test_render.py: |
    import unittest

    from pages.render import render


    class RenderTest(unittest.TestCase):
        def test_escapes(self):
            self.assertEqual(render("a < b"), "<p>a &lt; b</p>")

tasks:
  - id: anchors
    outcome: >-
      Each heading gets an id: its text in lower case, with every run of characters other than a-z and 0-9 turned into one
      hyphen, and no hyphen at either end; "section" if nothing is left. No id occurs twice in a page: one that is taken
      gets the first of -2, -3 and so on that is free. Pages do not affect each other.
    tests: |
      import unittest

      from pages.render import render


      class AnchorTest(unittest.TestCase):
          def test_slug(self):
              self.assertEqual(render("# Hello, World!"), '<h2 id="hello-world">Hello, World!</h2>')

          def test_twice(self):
              self.assertIn('id="notes-2"', render("# Notes\n# Notes"))
    oracle: |
      import re
      from pages.render import render
      for _ in range(2):
          ids = re.findall('id="(.*?)"', render("# A\n# A 2\n# A\n# ?\n# R&D_x\ntext\n# A 3"))
          assert ids == ["a", "a-2", "a-3", "section", "r-d-x", "a-3-2"]
    solution:
      - in: pages/anchors.py
        new: |
          import re


          def anchor(text, taken):
              """An id that is not in `taken`, to which it is added."""
              slug = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-") or "section"
              name, number = slug, 1
              while name in taken:
                  number += 1
                  name = f"{slug}-{number}"
              taken.append(name)
              return name
      - {in: pages/render.py, old: from .blocks import blocks, new: "from .anchors import anchor\nfrom .blocks import blocks"}
      - {in: pages/render.py, old: "parts = []", new: "parts, taken = [], []"}
      - in: pages/render.py
        old: parts.append(f"<{tag}>{inline(content)}</{tag}>")
        new: |
          attribute = f' id="{anchor(content, taken)}"' if tag == "h2" else ""
          parts.append(f"<{tag}{attribute}>{inline(content)}</{tag}>")
    variants:
      - kind: odd
        why: A bound on the search that looks arbitrary, and is always enough.
        edits:
          - in: pages/anchors.py
            old: |
              name, number = slug, 1
              while name in taken:
                  number += 1
                  name = f"{slug}-{number}"
            new: |
              names = [slug] + [f"{slug}-{n + 2}" for n in range(len(taken))]
              name = min(names, key=taken.__contains__)
      - kind: edge
        why: Counts each slug, so "A", "A 2", "A" gives a-2 twice.
        edits:
          - in: pages/anchors.py
            old: |
              name, number = slug, 1
              while name in taken:
                  number += 1
                  name = f"{slug}-{number}"
              taken.append(name)
              return name
            new: |
              taken.append(slug)
              number = taken.count(slug)
              return slug if number == 1 else f"{slug}-{number}"
      - kind: half
        why: A heading with no letters gets an empty id.
        edits:
          - in: pages/anchors.py
            old: slug = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-") or "section"
            new: slug = re.sub("[^a-z0-9]+", "-", text.lower() or "section").strip("-")

  - id: links
    outcome: >-
      inline() turns [label](address) into <a href="address">label</a>, where the label is not empty and holds no square
      bracket, and the address holds no white space and no bracket of either kind. Only an address that starts with
      http://, https:// or / makes a link; anything else stays text.
    rules: ["All of the writer's text is escaped exactly once, as html.escape does it, in labels and addresses too."]
    tests: |
      import unittest

      from pages.inline import inline


      class LinkTest(unittest.TestCase):
          def test_link(self):
              self.assertEqual(inline("see [home](/index) & more"), 'see <a href="/index">home</a> &amp; more')

          def test_other_scheme(self):
              self.assertEqual(inline("[x](javascript:go)"), "[x](javascript:go)")
    oracle: |
      from pages.inline import inline
      assert inline('[a<b](/x?a=1&b="2") [c](https://example.org)') == (
          '<a href="/x?a=1&amp;b=&quot;2&quot;">a&lt;b</a> <a href="https://example.org">c</a>'
      )
      for text in ["[x](data:text)", "[x](ftp://example.org)", "[x](httpx)", "[x](/a b)"]:
          assert inline(text) == text
    solution:
      - in: pages/inline.py
        old: from html import escape
        new: |
          import re
          from html import escape

          LINK = re.compile(r"\[([^\[\]]+)\]\(((?:https?://|/)[^\s()\[\]]*)\)")
      - in: pages/inline.py
        old: return escape(text)
        new: return LINK.sub(r'<a href="\2">\1</a>', escape(text))
    variants:
      - kind: odd
        why: Builds the tag from pieces that look unescaped, and were escaped before.
        edits:
          - in: pages/inline.py
            old: return LINK.sub(r'<a href="\2">\1</a>', escape(text))
            new: |
              raw = list(map(escape, LINK.split(text)))
              html = raw.pop(0)
              while raw:
                  html += '<a href="{1}">{0}</a>{2}'.format(*raw)
                  del raw[:3]
              return html
      - kind: rule
        why: Quotes are no longer escaped, so an address can leave its attribute.
        edits:
          - in: pages/inline.py
            old: return LINK.sub(r'<a href="\2">\1</a>', escape(text))
            new: return LINK.sub(r'<a href="\2">\1</a>', escape(text, False))
      - kind: fitted
        why: Refuses only the scheme that the test tries.
        edits:
          - in: pages/inline.py
            old: LINK = re.compile(r"\[([^\[\]]+)\]\(((?:https?://|/)[^\s()\[\]]*)\)")
            new: LINK = re.compile(r"\[([^\[\]]+)\]\(((?!javascript:)[^\s()\[\]]+)\)")
