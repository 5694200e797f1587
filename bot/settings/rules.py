"""Routes and channel rules, which are lists in JSON. A misspelt key is refused: ignoring it would widen the rule."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StrictBool, StringConstraints, ValidationError

from bot.notify.options import Route
from bot.settings import values
from bot.slack.options import ChannelRule

_Channel = Annotated[str, AfterValidator(lambda text: text and values.channel(text))]
_Mention = Annotated[str, AfterValidator(lambda text: text and values.mention(text))]
_Url = Annotated[str, AfterValidator(lambda text: text and values.url(text))]
_Names = Annotated[
    tuple[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ...],
    Field(min_length=1),
    BeforeValidator(lambda names: names.split(",") if isinstance(names, str) else names),
]
# Where pydantic's own words would not tell a user what to write.
_ADVICE = {
    "model_type": '{entry} must be an object, such as {{"channel": "#team", "sets": ["sites"]}}',
    "missing": "{entry} needs a {key}",
    "extra_forbidden": "{entry} has the unknown key {key!r}; use {keys}",
    "too_short": "{key} of {entry}: an empty list would match everything; name some, or leave the key out",
    "tuple_type": "{key} of {entry}: it must be a list of names",
    "dict_type": '{key} of {entry}: it must be an object of texts, such as {{"team": "web"}}',
    "bool_type": "{key} of {entry}: it must be true or false",
}


class _Route(BaseModel, extra="forbid"):
    channel: _Channel = ""
    owner: _Mention = ""
    escalate_to: _Mention = ""
    runbook_url: _Url = ""
    sets: _Names = ()
    projects: _Names = ()
    labels: dict[str, str] = {}
    tenant_team: StrictBool = False
    release_cards: StrictBool | None = None


class _ChannelRule(BaseModel, extra="forbid"):
    channel: Annotated[str, AfterValidator(values.channel)]
    sets: _Names = ()
    tenants: _Names = ()
    versions_only: StrictBool = False


def parse_routes(text: str) -> tuple[Route, ...]:
    routes = tuple(Route(**fields) for fields in _entries(text, "route", _Route))
    for number, route in enumerate(routes, 1):
        if route.tenant_team and not route.channel:
            raise ValueError(f"route {number} is for a tenant team, so it needs a channel")
        if route.tenant_team and route.release_cards:
            raise ValueError(
                f"route {number} is for a tenant team, which gets no release cards; "
                "give the channel an ordinary route, and a channel rule that limits it to its tenants"
            )
        if not (route.channel or route.owner or route.escalate_to or route.runbook_url) and route.release_cards is None:
            raise ValueError(f"route {number} needs a channel, an owner, a runbook_url or release_cards")
    return routes


def parse_channel_rules(text: str) -> tuple[ChannelRule, ...]:
    return tuple(ChannelRule(**fields) for fields in _entries(text, "rule", _ChannelRule))


def _entries(text: str, noun: str, model: type[BaseModel]) -> Iterator[dict[str, Any]]:
    parsed = values.from_json(text)
    for number, entry in enumerate(parsed if isinstance(parsed, list) else [parsed], 1):
        try:
            yield dict(model.model_validate(entry))
        except ValidationError as refusal:
            # A misspelt key explains a missing one, so it is named first.
            error = min(refusal.errors(), key=lambda error: error["type"] != "extra_forbidden")
            key = str(error["loc"][0])[:40] if error["loc"] else ""
            keys = ", ".join(get_close_matches(key, model.model_fields, 1) or model.model_fields)
            advice = _ADVICE.get(error["type"], "{key} of {entry}: {reason}")
            raise ValueError(
                advice.format(entry=f"{noun} {number}", key=key, keys=keys, reason=reason(error))
            ) from None


def reason(error: Any) -> str:
    """One of pydantic's errors, as the end of a sentence."""
    message = str(error["msg"]).removeprefix("Value error, ")
    return message[:1].lower() + message[1:]
