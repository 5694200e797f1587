"""Where the bot answers, and who may see what. This imports nothing of Slack's, so settings load quickly."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from bot.notify.channel_rules import ChannelRule

__all__ = ["ANYWHERE", "ChannelRule", "ChatOptions"]

ANYWHERE = "*"
_UTC = ZoneInfo("UTC")


@dataclass(frozen=True, slots=True)
class ChatOptions:
    channels: tuple[str, ...]  # where it answers, besides the channels of `rules`; may hold ANYWHERE
    command: str = "/rollout"
    rules: tuple[ChannelRule, ...] = ()
    # With both empty, logs are as visible as the rest. Otherwise they are shown in these channels, and privately to
    # these users (by id) wherever else the bot answers.
    log_channels: tuple[str, ...] = ()
    log_users: tuple[str, ...] = ()
    other_workspaces: tuple[str, ...] = ()  # ids of workspaces (T…) or organisations (E…) whose members may ask too
    argocd_url: str = ""
    zone: ZoneInfo = _UTC  # for "till 9am", when Slack does not give the asker's own

    @property
    def named_channels(self) -> tuple[str, ...]:
        named = (*self.channels, *(rule.channel for rule in self.rules), *self.log_channels)
        return tuple(channel for channel in dict.fromkeys(named) if channel != ANYWHERE)
