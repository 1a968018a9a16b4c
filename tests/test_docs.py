"""The docs' links, flags and paths lead to things that exist, and the manual names all that the command line has."""

import re
from argparse import ArgumentParser
from pathlib import Path

import pytest

from draftscope.app.cli.parser import all_commands

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = [*DOCS, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
OTHER_PROGRAMS_FLAGS = {
    "apt-get": {"--no-install-recommends"},
    "convert_hf_to_gguf.py": {"--outfile", "--target-model-dir"},
    "llama-server": {
        "--ctx-checkpoints",
        "--spec-default",
        "--spec-draft-n-max",
        "--spec-draft-p-min",
        "--spec-draft-sampling",
        "--spec-type",
    },
    "pip": {"--force-reinstall", "--index-url", "--no-deps"},
    "vllm": {"--per-request-spec-decode-metrics"},
}


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def flags_of(command):
    parser = ArgumentParser()
    command.add_options(parser)
    return {flag for action in parser._actions for flag in action.option_strings if flag.startswith("--")}


@pytest.fixture(scope="module")
def flags():
    return {name: flags_of(command) for name, command in all_commands().items()}


@each_of(PAGES)
def test_relative_links_and_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


@each_of(DOCS)
def test_flags_exist(page, flags):
    text = page.read_text("utf-8")
    scripts = [ROOT / "scripts" / f"{name}.py" for name in re.findall(r"-m scripts\.(\w+)(?![\w.])", text)]
    scripts_flags = [FLAG.findall(script.read_text("utf-8")) for script in scripts]
    known = {"--version"}.union(*flags.values(), *scripts_flags, *OTHER_PROGRAMS_FLAGS.values())
    assert set(FLAG.findall(text)) - known == set()


@each_of(DOCS)
def test_examples_give_a_command_its_own_flags(page, flags):
    examples = re.findall(r"(?:^    |`)draftscope ([a-z][a-z-]*)([^`\n]*)", page.read_text("utf-8"), flags=re.MULTILINE)
    for command, arguments in examples:
        assert set(FLAG.findall(arguments)) <= flags[command], f"draftscope {command}{arguments}"


@each_of(DOCS)
def test_files_and_scripts_exist(page):
    text = page.read_text("utf-8")
    paths = re.findall(r"`((?:app|widgets|scripts|tests|resources)/[\w./-]*)`", text)
    paths += [module.replace(".", "/") + ".py" for module in re.findall(r"-m (scripts[\w.]*\w)", text)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_manual_names_every_command_and_flag(flags):
    reference = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    assert [name for name in flags if not re.search(f"`{name}[` ]", reference)] == []
    named = {flag for page in MANUAL for flag in FLAG.findall(page.read_text("utf-8"))}
    unnamed = set().union(*flags.values()) - named
    assert {flag for flag in unnamed if flag.replace("--no-", "--") not in named} == set()


def test_pages_that_the_source_names_exist():
    sources = [path for folder in ("app", "widgets", "scripts") for path in (ROOT / folder).rglob("*.py")]
    named = {page for source in sources for page in re.findall(r"docs/[\w/-]+\.md", source.read_text("utf-8"))}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
