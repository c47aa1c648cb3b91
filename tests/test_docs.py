"""The README and the manual: examples print what they show, and names, options and links exist."""

import dataclasses
import doctest
import inspect
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence, Set
from pathlib import Path

import pytest
import typer
from sklearn.base import BaseEstimator

import fsconstraints as fs
from fsconstraints import demo
from fsconstraints.cli.app import app, run

ROOT = Path(__file__).parent.parent
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = {page: page.read_text(encoding="utf-8") for page in [README, *sorted(DOCS.glob("*.md"))]}
FENCE = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)
CLASSES = [
    "Problem",
    "Result",
    "Selection",
    "FeatureSet",
    *(name for name in fs.__all__ if hasattr(getattr(fs, name), "fit")),
]


def for_pages(holding=""):
    pages = [page for page, text in PAGES.items() if holding in text]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def blocks(page, language):
    return [body for info, body in FENCE.findall(PAGES[page]) if info == language]


def prose(text):
    return FENCE.sub("", text)


def spans(text):
    return re.findall(r"`([^`]+)`", prose(text))


# Examples


def as_doctest(fence):
    """A fence ends an example, so the pages can show blank lines of output as they are."""
    body = re.sub(r"(?m)^(?=\n+(?!>>>).)", "<BLANKLINE>", fence[2])
    return f"\n{body}"


@for_pages(">>> ")
def test_the_examples_print_as_shown(page, tmp_path, monkeypatch):
    """A block marked `file=NAME` is one that the reader is told to save."""
    monkeypatch.chdir(tmp_path)
    for info, body in FENCE.findall(PAGES[page]):
        if name := info.partition(" file=")[2]:
            Path(name).write_text(body, encoding="utf-8")
    text = FENCE.sub(as_doctest, PAGES[page])
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    failed, tried = doctest.DocTestRunner(verbose=False).run(test)
    assert tried and not failed


def test_the_readme_shows_what_its_rules_and_command_print(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path(demo.RULES).write_text(blocks(README, "text")[0], encoding="utf-8")
    demo.write_missing(tmp_path)
    command, shown = blocks(README, "console")[0].split("\n", 1)
    assert run(shlex.split(command.removeprefix("$ fsconstraints"))) == 0
    printed = capsys.readouterr().out
    tables, _, _notes = printed.rpartition("\n\n")
    assert shown in (printed, f"{tables}\n")


# Links


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@for_pages("](")
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(PAGES[page]))
    assert [link for link in links if not resolves(link, page)] == []


# The command line


@pytest.fixture(scope="module")
def options():
    """The options of each command."""
    commands = typer.main.get_command(app).commands
    return {
        name: {"--help", *(flag for p in command.params for flag in p.opts + p.secondary_opts)}
        for name, command in commands.items()
    }


def flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


@for_pages()
def test_command_lines_use_options_that_exist(page, options):
    code = [body.replace("\\\n", " ") for _, body in FENCE.findall(PAGES[page])]
    lines = "\n".join(code + spans(PAGES[page]))
    for command, rest in re.findall(r"(?m)^(?:\$ )?fsconstraints ([a-z]+)(.*)", lines):
        assert flags(rest) <= options[command], command + rest


def test_the_reference_has_every_command_and_no_unknown_option(options):
    assert set(options) <= anchors(DOCS / "cli.md")
    assert flags(PAGES[DOCS / "cli.md"]) <= {"--version"}.union(*options.values())


# The API


@pytest.fixture(scope="module")
def listed():
    """For each top-level name, its entries: ("", its parameters) and (member, its parameters)."""
    entries, owners = defaultdict(list), []
    for cell in re.findall(r"(?m)^\| (`.*?) \|", PAGES[DOCS / "api.md"]):
        row = [re.fullmatch(r"(\.?)(\w+)(.*)", span).groups() for span in spans(cell)]
        owners = [name for dot, name, _ in row if not dot] or owners
        for dot, name, parameters in row:
            if not dot:
                entries[name].append(("", parameters))
                continue
            having = [owner for owner in owners if name in members(getattr(fs, owner))]
            assert having, f"{owners} have no {name}"
            for owner in having:
                entries[owner].append((name, parameters))
    return dict(entries)


def members(cls):
    """Public ones, less inherited ones, an estimator's parameters, and what `fit` sets."""
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    parameters = fields if issubclass(cls, BaseEstimator) else []
    common = [
        n for base in (BaseEstimator, Sequence, Set) if issubclass(cls, base) for n in dir(base)
    ]
    names = {*dir(cls), *fields} - {*common, *parameters}
    return {name for name in names if not re.fullmatch(r"_.*|.*_|set_\w+_request", name)}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(plain)).replace("'", '"')


def test_the_api_lists_every_public_name(listed):
    assert set(listed) == set(fs.__all__)


@pytest.mark.parametrize("name", CLASSES)
def test_the_api_lists_every_member(name, listed):
    assert {member for member, _ in listed[name] if member} == members(getattr(fs, name))


def test_the_api_shows_real_signatures(listed):
    for name, entries in listed.items():
        owner = getattr(fs, name)
        for member, parameters in entries:
            if parameters:
                assert parameters == signature(getattr(owner, member) if member else owner), name
