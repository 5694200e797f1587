"""Names the variables that look like settings and are not."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from bot.errors import UserError
from bot.settings.environment import ENV_FILE, variable
from bot.settings.fields import SETTINGS

# Ignoring one of these settings would show people what they were not meant to see.
_PROTECTIVE = frozenset({"redact_patterns", "channel_rules", "log_channels", "log_users"})
_NEAR_MISS_RATIO = 0.8


def misspellings(given: Iterable[str]) -> list[str]:
    """A line for each unknown name. Raises UserError for a near miss of a setting that hides something."""
    problems = []
    for name in sorted(set(given) - SETTINGS.keys()):
        # A token that was pasted without its equals sign would be part of the name.
        shown = variable(re.split(r"\W|xox|xapp", name)[0][:60])
        meant = get_close_matches(name[:60], [*SETTINGS, ENV_FILE], 1)
        if meant and meant[0] in _PROTECTIVE and get_close_matches(name[:60], meant, 1, _NEAR_MISS_RATIO):
            raise UserError(f"{shown} is not a setting. Rename it to {variable(meant[0])}, or remove it.")
        hint = f"Did you mean {variable(meant[0])}?" if meant else "docs/reference.md lists them all."
        problems.append(f"{shown} is not a setting, and is ignored. {hint}")
    return problems
