"""The manual leads nowhere that does not exist, and leaves nothing out."""

import re
import tomllib

import pytest

import bilinear_studio
from bilinear_studio.cli.commands import program
from bilinear_studio.reproduce.run import EXPERIMENTS
from tests.docs.pages import PAGES, ROOT, list_anchors, read_page, read_prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def list_commands(group=None, words=()):
    for name, command in (group or program).commands.items():
        if hasattr(command, "commands"):
            yield from list_commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


@each_page
def test_manual_links_anchors_and_images_resolve(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(page)):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        assert not anchor or anchor in list_anchors(file), target


@each_page
def test_manual_quotes_only_existing_scripts(page):
    text = page.read_text("utf-8")
    for module in re.findall(r"python -m (tests[.\w]+)", text):
        path = ROOT.joinpath(*module.removesuffix(".NAME").split("."))
        assert path.is_dir() or path.with_suffix(".py").exists(), module
    for script in re.findall(r"\b(?:packaging|resources|tests)/[\w/.-]*\w", text):
        assert (ROOT / script).exists(), script


def test_index_page_lists_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)\)", read_page("index.md")))
    assert listed | {"index.md"} == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_commands_page_covers_every_command_and_option():
    text = read_page("commands.md")
    for name, command in list_commands():
        assert f"bilinear-studio {name} " in text
        for option in command.params:
            if option.param_type_name == "option":
                assert option.help or any(f"`{flag}`" in text for flag in option.opts), (name, option.opts)
    assert [name for name in EXPERIMENTS if f"`{name}`" not in text] == []


def test_manual_names_only_existing_options():
    flags = {flag for _, command in list_commands() for option in command.params for flag in option.opts}
    for name in "commands.md", "input.md", "formats.md", "methods.md":
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", read_page(name))) <= {*flags, "--help"}


def test_python_page_lists_exactly_the_public_names():
    text = read_page("python.md")
    rows = re.findall(r"^\| (`.+?) \|", text, re.MULTILINE)
    listed = {name for row in rows for name in re.findall(r"`(\w+)`", row)}
    assert listed == set(bilinear_studio.__all__)


def test_citation_has_current_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
