"""What the pages name exists in the code."""

import re
import shlex

import click
import pytest
import tomli

from opentelemetry_prism.cli.main import main
from tests.docs.pages import PAGES, ROOT, blocks, text, tokens

PACKAGE = ROOT / "opentelemetry_prism"
VARIABLE = re.compile(r"OTEL_PRISM_[A-Z_]*[A-Z]")


def test_the_configuration_page_has_our_variables_and_no_page_has_another():
    source = "\n".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    in_source = set(VARIABLE.findall(source))
    first_cells = re.findall(r"^\|(.*?)\|", text("docs/configuration.md"), re.MULTILINE)
    assert set(VARIABLE.findall(" ".join(first_cells))) == in_source
    assert {name for page in PAGES for name in VARIABLE.findall(text(page))} == in_source


def command_lines(page):
    """The arguments of each `otel-prism` in a block or a code span, up to a pipe or the like."""
    lines = [line for block in blocks(page, "sh", "text") for line in block.splitlines()]
    spans = [token.content for token in tokens(page) if token.type == "code_inline"]
    for line in lines + spans:
        for arguments in re.findall(r'otel-prism ((?:"[^"]*"|[^|&;>]|(?<=\w)\|(?=\w))+)', line):
            # Of a synopsis such as [--format a|b], take the first choice.
            yield shlex.split(re.sub(r"[][]|\|\w+", "", arguments), comments=True), line in lines


def parse(arguments, *, whole):
    command = main
    while isinstance(command, click.Group) and arguments:
        _, command, arguments = command.resolve_command(click.Context(command), arguments)
    if whole:
        command.make_context("otel-prism", arguments)
    else:  # A mention may leave out values, so only its options' names are checked.
        known = {name for option in command.params for name in option.opts} | {"--", "--help"}
        for name in {word for word in arguments if word.startswith("--")} - known:
            raise click.NoSuchOption(name)


@pytest.mark.parametrize("page", [page for page in PAGES if any(command_lines(page))])
def test_command_lines_parse(page):
    for arguments, whole in command_lines(page):
        parse(arguments, whole=whole)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("line", ["shew", "runs --sesion a", "trajectories lst"])
def test_a_wrong_command_line_would_not(line, whole):
    with pytest.raises(click.UsageError):
        parse(line.split(), whole=whole)


def test_the_command_page_has_every_command():
    table = text("docs/cli.md").split("\n\n")[1]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))
    assert set(main.list_commands(click.Context(main))) <= set(re.findall(r"\w+", first_cells))


def test_the_architecture_page_has_the_layers_that_are_enforced():
    project = tomli.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    section = text("docs/architecture.md").partition("## Layers")[2].partition("##")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert [set(re.findall(r"\w+", row)) for row in rows] == [set(re.findall(r"\w+", row)) for row in layers]


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/integrations/adding.md"])
def test_the_source_files_that_a_page_names_exist(page):
    names = re.findall(r"`([\w/]+(?:\.py|/))`", text(page))
    assert names
    assert [name for name in names if not (ROOT / name).exists() and not any(PACKAGE.rglob(name))] == []
