"""Settings from the environment and `.env`, and the options that each package is built with.

Importing this package is cheap. pydantic, which takes longer to import than a snapshot takes to diagnose, comes only
with `load_settings`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bot.settings.model import Settings


def load_settings(**overrides: str) -> "Settings":
    """Raises UserError for a value that cannot be used. Settings that are merely ignored are in `Settings.problems`.

    `overrides` come from the command line, and win unless they are empty.
    """
    from bot.settings.model import load

    return load(overrides)
