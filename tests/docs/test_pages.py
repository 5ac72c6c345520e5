"""The manual's Python examples run, its commands parse, and its links lead somewhere."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
import typer
from typer.main import get_command

import stationcast
from stationcast.api.reading import example
from stationcast.cli.main import app
from tests.docs.manual import PAGES, commands, examples


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example().write("station.csv")
    names = {"__name__": "__main__"}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), names)
    assert "stationcast" in "".join(examples(page))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_have_only_options_that_exist(page):
    for words in commands(page):
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        with suppress(typer.Exit):  # --help
            assert command.make_context("stationcast", words).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            }


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_editors_see_every_public_name():
    stub = Path(stationcast.__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    names = {}
    exec(stub, names)
    assert {name: getattr(stationcast, name) for name in stationcast.__all__} == {
        name: value for name, value in names.items() if not name.startswith("__")
    }
