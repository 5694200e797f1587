"""Reads YAML as kubectl writes it, which PyYAML alone does not always take."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from bot.text import nesting

_LARGEST = 100_000_000
_DEEPEST_IN_KUBERNETES = 10_100  # It takes 10,000 levels, and a list of objects adds a few.
_LONGEST_TYPED_VALUE = 100  # Python refuses to print a whole number of thousands of digits.
_TOP_KEY = re.compile(r"(?:apiVersion|items|kind|metadata):")
_TAG = "tag:yaml.org,2002:"
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _YamlLoader(_SafeLoader):  # type: ignore[misc]
    """A value that only looks typed stays text: kubectl puts no quotes around `=` or `0000-00-00`."""

    def typed_or_text(self, node: yaml.Node) -> Any:
        text = self.construct_scalar(node)
        try:
            return _SafeLoader.yaml_constructors[node.tag](self, node) if len(text) <= _LONGEST_TYPED_VALUE else text
        except (ValueError, LookupError, AttributeError):
            return text


for _name in ("bool", "int", "float", "timestamp", "value", "merge"):
    _YamlLoader.add_constructor(_TAG + _name, _YamlLoader.typed_or_text)


class _TooDeep(Exception):
    pass


def load(text: str, *, prune: bool = False) -> list[Any]:
    """Raises ValueError with words that follow the file's name, and RecursionError for nesting that `prune` mends."""
    if len(text) > _LARGEST:
        raise ValueError("is larger than the limit of 100 MB for YAML")
    try:
        if prune:
            text = yaml.emit(_pruned(text), Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))
        elif any(depth > nesting.DEEPEST for depth, _ in _events(text, _YamlLoader)):
            raise RecursionError  # Loading it could overflow the C stack.
        return list(yaml.load_all(_separated(text), _YamlLoader))
    except (yaml.YAMLError, ValueError) as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise ValueError("is neither JSON nor valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except _TooDeep:
        raise ValueError("is nested deeper than any Kubernetes object") from None


def _events(text: str, loader: Any) -> Iterator[tuple[int, yaml.Event]]:
    """Each event with its depth. The start and the end of a collection count as inside it."""
    depth = 0
    for event in yaml.parse(text, loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        if depth > _DEEPEST_IN_KUBERNETES:
            raise _TooDeep
        yield depth, event
        depth -= isinstance(event, yaml.CollectionEndEvent)


def _pruned(text: str) -> Iterator[yaml.Event]:
    for depth, event in _events(text, yaml.SafeLoader):  # The faster parser stops at 1,000 levels.
        if depth <= nesting.DEEPEST:
            yield event
        elif depth == nesting.DEEPEST + 1 and isinstance(event, yaml.CollectionStartEvent):
            yield yaml.ScalarEvent(None, None, (True, True), nesting.MARK)


def _separated(text: str) -> str:
    """`>>` joins YAML documents with no `---`, and of the repeated keys only the last would count."""
    lines: list[str] = []
    keys: set[str] = set()
    for line in text.split("\n"):
        if line.startswith("---"):
            keys = set()
        elif key := _TOP_KEY.match(line):
            if key[0] in keys:
                lines.append("---")
                keys = set()
            keys.add(key[0])
        lines.append(line)
    return "\n".join(lines)
