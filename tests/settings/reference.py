"""`python -m tests.settings.reference` writes `.env.example` and the tables of docs/reference.md."""

import re
import textwrap
from pathlib import Path

from bot.settings.environment import variable
from bot.settings.fields import SETTINGS, AllTopics, default_of

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / ".env.example"
MANUAL = ROOT / "docs" / "reference.md"

_NEEDED = ("slack_bot_token", "slack_app_token", "slack_channel", "owner")
_TABLES = re.compile(r"(<!-- Written by [^\n]* -->\n).*(<!-- End of the settings. -->)", re.DOTALL)


def example():
    lines = [
        "# Copy this file to .env and fill in the first three settings and STEPWATCH_OWNER. The rest show defaults.",
        "# The terminal commands and `stepwatch run --dry-run` need none. See docs/reference.md.",
    ]
    for topic in AllTopics.__bases__:
        lines += "", f"### {topic.__doc__}"
        for name in topic.__annotations__:
            lines += (
                "",
                *textwrap.wrap(
                    SETTINGS[name].metadata["description"].replace("`", ""),
                    120,
                    initial_indent="# ",
                    subsequent_indent="# ",
                ),
            )
            lines.append(f"{'' if name in _NEEDED else '#'}{variable(name)}={_default(topic, name)}")
    return "\n".join(lines) + "\n"


def manual():
    lines = []
    for topic in AllTopics.__bases__:
        lines += "", f"### {topic.__doc__}", "", "| Setting | Default | Meaning |", "|---|---|---|"
        for name in topic.__annotations__:
            default = _default(topic, name)
            lines.append(
                f"| `{variable(name)}` | {default and f'`{default}`'} | {SETTINGS[name].metadata['description']} |"
            )
    return _TABLES.sub(lambda marks: marks[1] + "\n".join(lines) + "\n\n" + marks[2], MANUAL.read_text())


def _default(topic, name):
    default = default_of(name)
    if topic.__annotations__[name] is float:
        size, unit = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if default % pair[0] == 0)
        return f"{default // size:.0f}{unit}"
    if isinstance(default, bool):
        return str(default).lower()
    return str(default) if default else ""


if __name__ == "__main__":
    EXAMPLE.write_text(example())
    MANUAL.write_text(manual())
