"""Revisions as people read them."""

import re
from collections.abc import Iterable

_HASH = re.compile(r"(?P<commit>[0-9a-f]{7})[0-9a-f]{33,}|(?P<digest>sha256:[0-9a-f]{12})[0-9a-f]{52}")
_HASH_LENGTH = 40


def has_revision(revisions: Iterable[str], wanted: str) -> bool:
    """A hash may be abbreviated. Anything else, such as a chart's version, must match whole."""
    return any(r == wanted or (len(r) >= _HASH_LENGTH and r.startswith(wanted.lower())) for r in revisions)


def is_version(word: str, version: str) -> bool:
    """Whether a typed word means this version, in any case and with or without its "v"."""
    return bool(version) and version.lower().removeprefix("v") == word.lower().removeprefix("v")


def short_revisions(revisions: Iterable[str]) -> str:
    """Commits as Git abbreviates them, and OCI digests likewise. Chart versions and tags stay whole."""
    return ", ".join(m["commit"] or m["digest"] if (m := _HASH.fullmatch(r)) else r for r in revisions)


def is_commit(revision: str) -> bool:
    """Whether it is a Git commit's whole hash, and not a chart's version or a digest."""
    match = _HASH.fullmatch(revision)
    return bool(match and match["commit"])
