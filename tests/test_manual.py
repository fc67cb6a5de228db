"""The manual names only what exists, and all that is public. `test_examples.py` runs its Python."""

import re
from operator import attrgetter
from pathlib import Path

import pytest
from typer.main import get_command

import bayesloci as bl
from bayesloci.cli import make_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def listed_names(text):
    """The code in the first column of every table, without its arguments."""
    return re.findall(r"`([\w.]+)[`(]", " ".join(re.findall(r"(?m)^\|([^|]*)", text)))


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@each_page
def test_commands_use_their_own_flags(page):
    commands, text = get_command(make_app()).commands, page.read_text("utf-8").replace("\\\n", " ")
    for name, rest in re.findall(r"(?m)(?:^ {4}|^|`)bayesloci (\w+) ([^`#\n]*--[^`#\n]*)", text):
        known = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known | {"--help"}, f"{name} {rest}"


def test_the_interface_s_page_lists_the_public_names():
    names = listed_names(prose(ROOT / "docs/api.md").partition("## Objects")[0])
    assert sorted(names) == sorted(bl.__all__)


def test_the_listed_members_exist():
    examples = {"Cohort": bl.simulate(20, 20, loci=0).cohort, "Cross": bl.simulate_cross().cross}
    sections = re.findall(r"(?ms)^### (`.*?)$(.*?)(?=^#)", prose(ROOT / "docs/api.md"))
    assert len(sections) == 3
    for heading, table in sections:
        for kind in re.findall(r"`(\w+)`", heading):
            attrgetter(*listed_names(table))(examples[kind])


def test_every_public_name_has_a_docstring():
    for name in bl.__all__:
        text = getattr(bl, name).__doc__
        assert text and not text.startswith(f"{name}("), name  # Records make up such a one.
