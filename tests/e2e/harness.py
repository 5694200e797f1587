"""The whole bot without the lab: a recorded cluster, the real `stepwatch run`, and the Slack stand-in.

    recording = Recording("hook-failed-3-failed").annotate("Application", "sites-tenant-b", channel="#web")
    with running(recording, slack_channels=["rollouts", "web"], channels="#web") as (cluster, slack, bot):
        alert = slack.wait_for_message("is not writable", channel="web")
        cluster.show(Recording("hook-failed-4-recovered"))

A module that uses it needs `pytestmark = pytest.mark.io`.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tests.demo.recording import Recording
from tests.demo.replay import Replay
from tests.lab.slack import SlackStandIn
from tests.lab.stepwatch import Bot

__all__ = ["Recording", "Running", "running"]


class Running(NamedTuple):
    cluster: Replay
    slack: SlackStandIn
    bot: Bot


@contextlib.contextmanager
def running(
    recording: Recording | str,
    *,
    slack_channels: Sequence[str] = ("rollouts",),
    slack: SlackStandIn | None = None,
    forbidden: Sequence[str] = (),
    **settings: object,
) -> Iterator[Running]:
    """Yields once the bot is ready. The first of `slack_channels` is its default channel.

    The cluster answers 403 for the plurals in `forbidden`.
    `slack` takes their place, for a workspace that was prepared and not yet entered.
    Settings go without their prefix. One that needs the stand-in, as a channel's id does, may be a function of it.
    """
    first = Recording(recording) if isinstance(recording, str) else recording
    with Replay(first, gap=0.15) as cluster, slack or SlackStandIn(slack_channels) as slack:
        cluster.forbidden.update(forbidden)
        given = {name: value(slack) if callable(value) else value for name, value in settings.items()}
        with Bot(cluster.kubeconfig, slack, **given) as bot:
            yield Running(cluster, slack, bot)
            assert "Traceback" not in bot.output
