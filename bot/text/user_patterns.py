"""Patterns that users write, in a setting or an annotation. They are RE2, so that none can run for long."""

from typing import Any

import re2


class PatternError(ValueError):
    """A user's pattern cannot be used."""


def compile_pattern(pattern: str, *, for_bytes: bool = False) -> Any:
    """Raises PatternError with RE2's reason, which RE2 would otherwise also print."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode() if for_bytes else pattern, options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0]
        raise PatternError(reason.decode(errors="replace") if isinstance(reason, bytes) else str(error)) from None
