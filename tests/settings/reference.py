"""`python -m tests.settings.reference` writes `.env.example` and the tables of docs/reference.md."""

import re
import textwrap
from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from bot.settings.environment import variable
from bot.settings.model import Settings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / ".env.example"
MANUAL = ROOT / "docs" / "reference.md"

_TOPICS = [base for base in Settings.__bases__ if base is not BaseSettings]
_NEEDED = ("slack_bot_token", "slack_app_token", "slack_channel")
_TABLES = re.compile(r"(<!-- Written by [^\n]* -->\n).*(<!-- End of the settings. -->)", re.DOTALL)


def example():
    lines = [
        "# Copy this file to .env and fill in the first three settings. The rest show their defaults.",
        "# The terminal commands and `stepwatch run --dry-run` need none. See docs/reference.md.",
    ]
    for topic in _TOPICS:
        lines += "", f"### {topic.__doc__}"
        for name, field in topic.model_fields.items():
            lines += (
                "",
                *textwrap.wrap(field.description.replace("`", ""), 120, initial_indent="# ", subsequent_indent="# "),
            )
            lines.append(f"{'' if name in _NEEDED else '#'}{variable(name)}={_default(field)}")
    return "\n".join(lines) + "\n"


def manual():
    lines = []
    for topic in _TOPICS:
        lines += "", f"### {topic.__doc__}", "", "| Setting | Default | Meaning |", "|---|---|---|"
        for name, field in topic.model_fields.items():
            default = _default(field)
            lines.append(f"| `{variable(name)}` | {default and f'`{default}`'} | {field.description} |")
    return _TABLES.sub(lambda marks: marks[1] + "\n".join(lines) + "\n\n" + marks[2], MANUAL.read_text())


def _default(field):
    default = field.default
    if field.annotation is float:
        size, unit = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if default % pair[0] == 0)
        return f"{default // size:.0f}{unit}"
    if isinstance(default, bool):
        return str(default).lower()
    return str(default) if default and not isinstance(default, SecretStr) else ""


if __name__ == "__main__":
    EXAMPLE.write_text(example())
    MANUAL.write_text(manual())
