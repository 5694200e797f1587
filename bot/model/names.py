"""Short forms of names, shared by every layer that writes text for people."""

from collections.abc import Sequence


def name_list(names: Sequence[str], limit: int = 5, total: int | None = None) -> str:
    """Returns "a, b, c and 497 more". `total` is for callers that kept only the first names."""
    more = (len(names) if total is None else total) - len(names[:limit])
    shown = ", ".join(names[:limit])
    return f"{shown} and {more:,} more" if more > 0 else shown


def short_digest(digest: str) -> str:
    """Keeps the algorithm and 12 digits."""
    algorithm, _, value = digest.partition(":")
    return f"{algorithm}:{value[:12]}"
