"""A MkDocs hook. It fills the page of commands from their help texts, and two pages from the top folder."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from typer.main import get_command

from gonadia.cli.app import app

ROOT = Path(__file__).parents[1]
COPIED_PAGES = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri in COPIED_PAGES:
        text = (ROOT / COPIED_PAGES[page.file.src_uri]).read_text(encoding="utf-8")
        return text.replace("](docs/", "](").replace("](CHANGELOG.md)", "](changelog.md)")
    if page.file.src_uri == "reference/commands.md":
        return "\n".join([markdown, *_sections(get_command(app), "gonadia")])
    return markdown


def _sections(command: Any, name: str) -> Iterator[str]:
    """Yield the lines that describe a command, or each command of a group."""
    if hasattr(command, "commands"):
        for own_name, own in command.commands.items():
            yield from _sections(own, f"{name} {own_name}")
        return
    needed = [_as_typed(own) for own in command.params if own.required or own.param_type_name == "argument"]
    yield f"\n## {name}\n\n{escape(command.help, quote=False)}\n"
    yield f"```sh\n{' '.join([name, *needed])} [OPTIONS]\n```\n"
    yield "| Argument or option | Meaning | Default |\n|---|---|---|"
    for own in command.params:
        repeats = " You can repeat this option." if own.multiple else ""
        meaning = escape(own.help or "", quote=False).replace("|", "&#124;")
        yield f"| `{_as_typed(own)}` | {meaning}{repeats} | {_default(own)} |"


def _as_typed(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.name.upper() + ("..." if parameter.nargs < 0 else "")
        return name if parameter.required else f"[{name}]"
    names = ", ".join(parameter.opts + parameter.secondary_opts)
    return names if parameter.is_flag else f"{names} {parameter.metavar or parameter.name.upper()}"


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.default is True:
        return f"`{parameter.opts[0]}`"
    return "" if parameter.default is False or parameter.default in (None, "") else f"`{parameter.default}`"
