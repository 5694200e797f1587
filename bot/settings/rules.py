"""Routes and channel rules, which are lists in JSON. A misspelt key is refused: ignoring it would widen the rule."""

from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from bot.notify.options import Route
from bot.settings import values
from bot.slack.options import ChannelRule

Reader = Callable[[object], Any]


def parse_routes(text: str) -> tuple[Route, ...]:
    readers: dict[str, Reader] = {
        "channel": _text(values.channel),
        "owner": _text(values.mention),
        "escalate_to": _text(values.mention),
        "sets": _names,
        "projects": _names,
        "labels": _labels,
        "tenant_team": _flag,
    }
    routes = tuple(Route(**fields) for fields in _entries(text, "route", readers))
    for number, route in enumerate(routes, 1):
        if route.tenant_team and not route.channel:
            raise ValueError(f"route {number} is for a tenant team, so it needs a channel")
        if not (route.channel or route.owner or route.escalate_to):
            raise ValueError(f"route {number} needs a channel or an owner")
    return routes


def parse_channel_rules(text: str) -> tuple[ChannelRule, ...]:
    readers: dict[str, Reader] = {
        "channel": _text(values.channel),
        "sets": _names,
        "tenants": _names,
        "versions_only": _flag,
    }
    entries = list(_entries(text, "rule", readers))
    for number, fields in enumerate(entries, 1):
        if "channel" not in fields:
            raise ValueError(f"rule {number} needs a channel")
    return tuple(ChannelRule(**fields) for fields in entries)


def _entries(text: str, noun: str, readers: Mapping[str, Reader]) -> Iterator[dict[str, Any]]:
    parsed = values.from_json(text)
    for number, entry in enumerate(parsed if isinstance(parsed, list) else [parsed], 1):
        if not isinstance(entry, dict):
            raise ValueError(f'{noun} {number} must be an object, such as {{"channel": "#team", "sets": ["sites"]}}')
        fields = {}
        for key, value in entry.items():
            if key not in readers:
                meant = get_close_matches(key, readers, 1) or list(readers)
                raise ValueError(f"{noun} {number} has the unknown key {key[:40]!r}; use {', '.join(meant)}")
            try:
                fields[key] = readers[key](value)
            except ValueError as error:
                raise ValueError(f"{key} of {noun} {number}: {error}") from None
        yield fields


def _text(parse: Callable[[str], str]) -> Reader:
    def read(value: object) -> str:
        if not isinstance(value, str):
            raise ValueError("it must be text")
        return parse(value) if value else ""

    return read


def _names(value: object) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError("it must be a list of names")
    if not names:
        raise ValueError("an empty list would match everything; name some, or leave the key out")
    return tuple(name.strip() for name in names)


def _labels(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(label, str) for label in value.values()):
        raise ValueError('it must be an object of texts, such as {"team": "web"}')
    return value


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("it must be true or false")
    return value
