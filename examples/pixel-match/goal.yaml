# Needs Chromium and the browser extra. The evaluator is shown the screenshot and the difference image.
outcome: index.html looks like design.png.
read_first: design.png
constraints:
  protected: design.png
  rules: Draw the layout with HTML and CSS. Do not embed the image.
budget: {rounds: 8}
verify: &looks-right
  url: http://127.0.0.1:8741/
  serve: python3 -m http.server 8741 --bind 127.0.0.1
  screenshot: design.png
  at_most: 0.005
checkpoints:
  - id: layout
    goal: The page has the header, sidebar and card of the design, in its colours.
    files: index.html
    verify: *looks-right
