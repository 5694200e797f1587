"""Revisions as people read them."""

import re
from collections.abc import Iterable

_HASH = re.compile(r"(?P<commit>[0-9a-f]{7})[0-9a-f]{33,}|(?P<digest>sha256:[0-9a-f]{12})[0-9a-f]{52}")


def short_revisions(revisions: Iterable[str]) -> str:
    """Commits as Git abbreviates them, and OCI digests likewise. Chart versions and tags stay whole."""
    return ", ".join(m["commit"] or m["digest"] if (m := _HASH.fullmatch(r)) else r for r in revisions)
