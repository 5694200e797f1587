"""Cuts out of a JSON document what is nested too deeply to parse.

Kubernetes takes 10,000 levels in a custom resource, such as an app's Helm values, and Python's parsers take about
1,000. Only the deep part is skipped: without a whole set or app, its tenants would go unseen or read as done.
"""

import re

DEEPEST = 200
MARK = "stepwatch skipped what is nested here"

# The closing quote and the bracket are optional, so that a broken document is still read in one pass.
_NEXT_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+"?)*+(?:([\[{])|([\]}]))?', re.DOTALL)


def prune(document: bytes) -> bytes:
    """Puts MARK, as a string, in place of each list or object that lies deeper than DEEPEST."""
    parts: list[bytes] = []
    depth = kept_from = cut_from = 0
    for found in _NEXT_BRACKET.finditer(document):
        if found[1]:
            depth += 1
            if depth == DEEPEST + 1:
                cut_from = found.start(1)
        elif found[2]:
            depth -= 1
            if depth == DEEPEST:
                parts += document[kept_from:cut_from], f'"{MARK}"'.encode()
                kept_from = found.end()
    return b"".join([*parts, document[kept_from:]])


def was_pruned(document: bytes) -> bool:
    return MARK.encode() in document


def warning(kind: str, namespace: str, name: str, place: str) -> str:
    which = f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
    return (
        f"{which} in {place} is nested more than {DEEPEST} levels deep. "
        "That part is skipped, and the rest is read. Look at what writes it."
    )
