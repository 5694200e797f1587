"""Block Kit as Slack checks it (https://docs.slack.dev/reference/block-kit/blocks).

Unknown types and fields are refused, as Slack does. Buttons are the only interactive element known here.
"""

from collections import Counter
from collections.abc import Iterator

MAX_BLOCKS = 50
# Slack documents no total, but answers msg_blocks_too_long near this many characters.
MAX_TOTAL_TEXT = 13_200
TOO_LONG = "blocks: more than 13200 characters of text in all"

Problems = Iterator[str]


def block_problems(blocks) -> list[str]:
    """Every reason Slack would refuse these blocks, each with its place. Empty when they are fine."""
    if not isinstance(blocks, list):
        return ["blocks: must be a list"]
    problems = list(_each(blocks, "blocks", _BLOCKS, least=0, most=MAX_BLOCKS))
    problems += _repeats(blocks, "block_id", "blocks")
    if _total_text(blocks) > MAX_TOTAL_TEXT:
        problems.append(TOO_LONG)
    return problems


def _total_text(node) -> int:
    if isinstance(node, list):
        return sum(map(_total_text, node))
    if not isinstance(node, dict):
        return 0
    return sum(len(v) if k == "text" and isinstance(v, str) else _total_text(v) for k, v in node.items())


def _repeats(items, key, at) -> Problems:
    if isinstance(items, list):
        counts = Counter(i[key] for i in items if isinstance(i, dict) and isinstance(i.get(key), str))
        yield from (f"{at}: {key} {value!r} is used twice" for value, count in counts.items() if count > 1)


def _one(node, at, shapes) -> Problems:
    """Check an object against the shape its type names. A shape maps fields to checks; "!" marks required ones."""
    kind = node.get("type") if isinstance(node, dict) else None
    if not isinstance(kind, str) or kind not in shapes:
        yield f"{at}: type must be one of {', '.join(shapes)}"
        return
    checks = {name.rstrip("!"): check for name, check in shapes[kind].items()}
    for name in shapes[kind]:
        if name.endswith("!") and name[:-1] not in node:
            yield f"{at}: {name[:-1]} is missing"
    for name, value in node.items():
        if name in checks:
            yield from checks[name](value, f"{at}/{name}")
        elif name != "type":
            yield f"{at}: {kind} has no field {name}"
    if kind == "section" and "text" not in node and "fields" not in node:
        yield f"{at}: needs text or fields"
    if kind == "actions":
        yield from _repeats(node.get("elements"), "action_id", at)


def _each(nodes, at, shapes, least, most) -> Problems:
    if not isinstance(nodes, list):
        yield f"{at}: must be a list"
        return
    if len(nodes) < least:
        yield f"{at}: must not be empty"
    if most is not None and len(nodes) > most:
        yield f"{at}: {len(nodes)} items, at most {most} are allowed"
    for index, node in enumerate(nodes):
        yield from _one(node, f"{at}/{index}", shapes)


def _object(shapes):
    return lambda node, at: _one(node, at, shapes)


def _list(shapes, most=None):
    return lambda nodes, at: _each(nodes, at, shapes, least=1, most=most)


def _string(most=MAX_TOTAL_TEXT):
    def check(value, at) -> Problems:
        if not isinstance(value, str) or not value:
            yield f"{at}: must be a string that is not empty"
        elif len(value) > most:
            yield f"{at}: {len(value)} characters, at most {most} are allowed"

    return check


def _rule(holds, expected):
    return lambda value, at: () if holds(value) else (f"{at}: must be {expected}",)


def _choice(*choices):
    return _rule(lambda value: value in choices, " or ".join(map(str, choices)))


def _url(value, at) -> Problems:
    yield from _string(3000)(value, at)
    if isinstance(value, str) and ("://" not in value or any(c.isspace() for c in value)):
        yield f"{at}: must be a URL"


def _plain(most):
    return {"plain_text": {"text!": _string(most), "emoji": _FLAG}}


def _text(most):
    return _plain(most) | {"mrkdwn": {"text!": _string(most), "verbatim": _FLAG}}


_FLAG = _rule(lambda value: isinstance(value, bool), "true or false")
_NUMBER = _rule(lambda value: type(value) is int, "a whole number")
_STYLE = _rule(
    lambda value: isinstance(value, dict) and value.keys() <= {"bold", "italic", "strike", "code"},
    "an object of bold, italic, strike or code",
)
_BUTTON = {
    "button": {
        "text!": _object(_plain(75)),
        "action_id": _string(255),
        "value": _string(2000),
        "url": _url,
        "style": _choice("primary", "danger"),
        "accessibility_label": _string(75),
    }
}
_IMAGE = {"image": {"image_url!": _url, "alt_text!": _string(2000)}}
_INLINE = {
    "text": {"text!": _string(), "style": _STYLE},
    "link": {"url!": _url, "text": _string(), "unsafe": _FLAG, "style": _STYLE},
    "emoji": {"name!": _string(), "unicode": _string()},
    "user": {"user_id!": _string(), "style": _STYLE},
    "usergroup": {"usergroup_id!": _string(), "style": _STYLE},
    "channel": {"channel_id!": _string(), "style": _STYLE},
    "broadcast": {"range!": _choice("here", "channel", "everyone")},
    "date": {"timestamp!": _NUMBER, "format!": _string(), "fallback": _string(), "url": _url, "style": _STYLE},
}
_RICH_SECTION = {"rich_text_section": {"elements!": _list(_INLINE)}}
_RICH = _RICH_SECTION | {
    "rich_text_preformatted": {"elements!": _list(_INLINE), "border": _choice(0, 1)},
    "rich_text_quote": {"elements!": _list(_INLINE), "border": _choice(0, 1)},
    "rich_text_list": {
        "elements!": _list(_RICH_SECTION),
        "style!": _choice("bullet", "ordered"),
        "indent": _NUMBER,
        "offset": _NUMBER,
        "border": _choice(0, 1),
    },
}
_BLOCKS = {
    kind: shape | {"block_id": _string(255)}
    for kind, shape in {
        "section": {
            "text": _object(_text(3000)),
            "fields": _list(_text(2000), 10),
            "accessory": _object(_BUTTON | _IMAGE),
            "expand": _FLAG,
        },
        "header": {"text!": _object(_plain(150))},
        "context": {"elements!": _list(_text(3000) | _IMAGE, 10)},
        "actions": {"elements!": _list(_BUTTON, 25)},
        "divider": {},
        "image": _IMAGE["image"] | {"title": _object(_plain(2000))},
        "rich_text": {"elements!": _list(_RICH)},
    }.items()
}
