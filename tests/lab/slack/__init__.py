"""A stand-in for Slack's servers, spoken to by the real SDK over loopback.

It follows Slack's published limits and, where Slack's behaviour is unconfirmed, takes the stricter reading.
It needs nothing else from the lab. Start with `SlackStandIn`.
"""

from tests.lab.slack.blocks import block_problems
from tests.lab.slack.browser import find_browser, open_page, screenshot
from tests.lab.slack.faults import Fault
from tests.lab.slack.records import Call, File, Message
from tests.lab.slack.sockets import Request
from tests.lab.slack.standin import SlackStandIn
from tests.lab.slack.terminal import draw_channel
from tests.lab.slack.workspace import COLLEAGUE, GUEST_TEAM, IN_BOTH, ONCALL, ORG, OTHER_BOT, OUTSIDER, SUPPORT

__all__ = [
    "COLLEAGUE",
    "GUEST_TEAM",
    "IN_BOTH",
    "ONCALL",
    "ORG",
    "OTHER_BOT",
    "OUTSIDER",
    "SUPPORT",
    "Call",
    "Fault",
    "File",
    "Message",
    "Request",
    "SlackStandIn",
    "block_problems",
    "draw_channel",
    "find_browser",
    "open_page",
    "screenshot",
]
