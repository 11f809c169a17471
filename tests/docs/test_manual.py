"""The manual and the product cannot drift apart unnoticed."""

import re
import runpy
from inspect import Parameter
from pkgutil import resolve_name

import pytest

import nextleg
from nextleg.orchestrator.cli.app import build_app
from support.project import ROOT

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


GENERATOR = runpy.run_path(str(ROOT / "docs/generate.py"))
COMMANDS = dict(GENERATOR["commands"](build_app()))


def test_the_generated_files_are_current():
    for name, text in GENERATOR["generated_files"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run: make docs"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_option_is_documented(command):
    page = (ROOT / "docs/options.md").read_text()
    assert f"### {command}\n" in page
    arguments = COMMANDS[command].assemble_argument_collection()
    options = [a.name for a in arguments if a.name[0] == "-" and a.field_info.kind == Parameter.KEYWORD_ONLY]
    assert "--json" in options
    assert [option for option in options if not re.search(rf"`{option}[` ]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_every_link_and_command_in_a_page_exists(page):
    text = page.read_text()
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.S))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    named = set(re.findall(r"(?:`|\$ )nextleg ([a-z]+)", text))
    assert named <= {command.split()[1] for command in COMMANDS}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_every_link_to_a_section_finds_its_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file if file else page).read_text(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], file


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if str(page.relative_to(ROOT)) not in PAGES[0].read_text()] == []


def test_every_public_name_can_be_imported():
    assert {"Goal", "run", "review"} <= {name for name in nextleg.__all__ if getattr(nextleg, name)}


@pytest.mark.parametrize(
    "name",
    [
        "nextleg.graphs.verify.verify",
        "nextleg.graphs.review.review_graph",
        "nextleg.graphs.loop.api.tick",
        "nextleg.orchestrator.contract.budget.Usage",
    ],
)
def test_a_path_that_the_manual_has_shown_is_still_the_home_of_its_code(name):
    module = name.rpartition(".")[0]
    assert resolve_name(name).__module__ == module and module in MANUAL
