"""Reads YAML as kubectl writes it, which PyYAML alone does not always take."""

import re
from typing import Any

import yaml

_LARGEST = 100_000_000
_DEEPEST = 200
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


def load(text: str) -> list[Any]:
    """Raises ValueError with words that follow the file's name."""
    if len(text) > _LARGEST:
        raise ValueError("is larger than the limit of 100 MB for YAML")
    try:
        depth = 0
        for event in yaml.parse(text, _YamlLoader):  # Deep nesting would overflow the C stack while loading.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                break
        else:
            return list(yaml.load_all(_separated(text), _YamlLoader))
    except (yaml.YAMLError, ValueError) as error:
        # The parser's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise ValueError("is neither JSON nor valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    raise ValueError("is nested deeper than any Kubernetes object")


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
