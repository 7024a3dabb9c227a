"""The manual defines the public interface, so it must keep up with the code."""

import json
import re
import shlex
import tomllib
from pathlib import Path

from accuracy_page import stated_figures
from typer.main import get_command

from gonadia.cli.app import app
from gonadia.testis.protocol import Limits, Protocol

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "gonadia"


def names_in(page):
    """The words that a page of the reference writes as code."""
    text = (ROOT / "docs" / "reference" / page).read_text(encoding="utf-8")
    return {name.strip("[]") for name in re.findall(r"`([^`\n]+)`", text)}


def test_every_example_uses_a_command_and_options_that_exist():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    blocks = re.findall(r"```sh\n(.*?)```", "".join(page.read_text("utf-8") for page in pages), re.DOTALL)
    examples = re.findall(r"^gonadia (.*)", "".join(blocks), re.MULTILINE)
    assert len(examples) > 40
    program = get_command(app)
    for example in examples:
        command, words = program, shlex.split(example, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known, example


def test_every_table_and_column_of_a_slide_is_described(dog):
    described = names_in("tables.md")
    page = (ROOT / "docs" / "reference" / "tables.md").read_text(encoding="utf-8")
    tables = list((dog.study / "tables").glob("*.csv"))
    assert len(tables) >= 3
    for path in tables:
        assert f"### {path.name}" in page
        header = path.read_text(encoding="utf-8-sig").partition("\n")[0]
        # A stage or a type follows the prefixes that the page writes as n_<type> and p_<stage>.
        columns = {name for name in header.split(",") if not re.fullmatch("[np]_([A-Z].*|other)", name)}
        assert columns <= described, path.name


def test_every_field_of_a_protocol_file_is_described():
    fields = {*Protocol.model_fields, *Limits.model_fields} - {"name"}  # the name is the file's
    assert fields <= names_in("protocols.md")


def test_every_flag_that_the_report_explains_is_described():
    glossary = tomllib.loads((PACKAGE / "report" / "glossary.toml").read_text(encoding="utf-8"))
    # The page writes a family of flags as missing-<type>, where the glossary has "missing-".
    described = {re.sub("<.*?>|SG/PL", "", name) for name in names_in("flags.md")}
    assert {flag for flags in glossary.values() for flag in flags} <= described


def test_the_page_of_accuracy_states_the_figures_in_the_shipped_cards():
    stated = stated_figures()
    cards = [json.loads(path.read_bytes()) for path in PACKAGE.glob("models/shipped/*/card.json")]
    assert len(cards) == 5
    for test in (test for card in cards for test in card["tests"]):
        assert f"{stated[test['data'], test['measure']]:.3f}" == f"{test['value']:.3f}", test
