"""Checks the content of a post, an edit or a response, whether it came as JSON or as a form."""

import json
import re

from tests.lab.slack.blocks import TOO_LONG, block_problems
from tests.lab.slack.records import SlackError

MAX_TEXT = 40_000
MAX_EDITED_TEXT = 4_000
# Slack has the error metadata_too_large but publishes no size; this is a cautious guess.
MAX_METADATA = 8_000


def flag(value) -> bool:
    return value in (True, "1", "true", "True")


def structured(arguments, name, kind, error):
    """A list or an object, which forms carry as JSON text. None when it was left out."""
    value = arguments.get(name)
    if isinstance(value, str):
        try:
            value = json.loads(value or "null")
        except ValueError:
            raise SlackError(error) from None
    if value is not None and not isinstance(value, kind):
        raise SlackError(error)
    return value


def read_content(arguments, refused_blocks) -> tuple[dict, list[str]]:
    """The fields of a Message that these arguments set, and Slack's warnings."""
    text = str(arguments.get("text") or "")[:MAX_TEXT]
    blocks = structured(arguments, "blocks", list, "invalid_blocks_format") or []
    attachments = structured(arguments, "attachments", list, "invalid_attachments")
    if not (text or blocks or attachments):
        raise SlackError("no_text")
    _check_blocks(blocks, refused_blocks)
    content = {
        "text": text,
        "blocks": [{"block_id": f"auto{index}"} | block for index, block in enumerate(blocks)],
        "auto_links": arguments.get("parse") != "none",
        "auto_names": arguments.get("parse") == "full" or flag(arguments.get("link_names")),
    }
    if attachments is not None:
        if not all(isinstance(a, dict) and not block_problems(a.get("blocks") or []) for a in attachments):
            raise SlackError("invalid_attachments")
        content["attachments"] = attachments
    metadata = structured(arguments, "metadata", dict, "invalid_metadata_format")
    if metadata is None:
        return content, []
    if len(json.dumps(metadata)) > MAX_METADATA:
        raise SlackError("metadata_too_large")
    named = re.fullmatch(r"[A-Za-z0-9_-]+", str(metadata.get("event_type", "")))
    if metadata and not (named and isinstance(metadata.get("event_payload"), dict)):
        return content, ["invalid_metadata_schema"]
    return content | {"metadata": metadata or None}, []


def _check_blocks(blocks, refused):
    problems = block_problems(blocks)
    if refused is not None:
        problems += [f"blocks: {b['type']} is refused" for b in blocks if not problems and b["type"] in refused]
        if blocks and not refused:
            problems.append("blocks: refused")
    if problems:
        error = "msg_blocks_too_long" if problems == [TOO_LONG] else "invalid_blocks"
        raise SlackError(error, errors=problems, response_metadata={"messages": [f"[ERROR] {p}" for p in problems]})
