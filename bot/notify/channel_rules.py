"""What a channel may see. The same rules hold for what the bot posts there and for what it answers."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from bot.model.release import TenantRelease
from bot.model.report import Tenant

T = TypeVar("T", Tenant, TenantRelease)

ChannelIds = Mapping[str, str]
"""The id of each channel that Slack was asked about, by its name or as a setting writes it. It fills over time."""


@dataclass(frozen=True, slots=True)
class ChannelRule:
    """Limits one channel, and lets the bot answer there. Sets and tenants are names or patterns such as `acme-*`."""

    channel: str  # "#name" or an id
    sets: tuple[str, ...] = ()  # empty is all
    tenants: tuple[str, ...] = ()  # by tenant or app name; empty is all
    versions_only: bool = False

    def shows_set(self, key: str) -> bool:
        if not self.sets:
            return True
        _, namespace, name = ["", "", *key.split("/")][-3:]
        return any(map(_matcher(self.sets), (name, f"{namespace}/{name}")))

    def shown_of(self, tenants: tuple[T, ...]) -> tuple[T, ...]:
        if not self.tenants:
            return tenants
        fits = _matcher(self.tenants)
        return tuple(tenant for tenant in tenants if fits(tenant.name) or fits(tenant.app))


@dataclass(frozen=True, slots=True)
class Permissions:
    """What the readers of a message or an answer may see. Every rule must hold."""

    rules: tuple[ChannelRule, ...] = ()
    logs: bool = True

    @property
    def versions_only(self) -> bool:
        return any(rule.versions_only for rule in self.rules)

    @property
    def whole_sets(self) -> bool:
        return not any(rule.tenants for rule in self.rules)

    @property
    def whole_fleet(self) -> bool:
        return not any(rule.sets or rule.tenants for rule in self.rules)

    def sees_set(self, key: str) -> bool:
        return all(rule.shows_set(key) for rule in self.rules)

    def visible_tenants(self, tenants: tuple[T, ...]) -> tuple[T, ...]:
        for rule in self.rules:
            tenants = rule.shown_of(tenants)
        return tenants


def permissions_of(
    channel: str, rules: Iterable[ChannelRule], log_channels: Iterable[str] | None, ids: ChannelIds
) -> Permissions:
    """With `log_channels` of None, every channel may see logs."""
    key = channel_key(channel, ids)
    own = tuple(rule for rule in rules if channel_key(rule.channel, ids) == key)
    logs = log_channels is None or any(channel_key(other, ids) == key for other in log_channels)
    return Permissions(own, logs and not any(rule.versions_only for rule in own))


def channel_key(channel: str, ids: ChannelIds) -> str:
    """The same for `#Name`, `name` and the channel's id."""
    return plain_name(ids.get(channel) or ids.get(plain_name(channel)) or channel)


def plain_name(name: str) -> str:
    return name.strip().lstrip("#@").lower()


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE).match
