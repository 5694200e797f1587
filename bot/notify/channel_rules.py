"""The limits of a channel. They hold for what the bot posts there as for what it answers."""

import fnmatch
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from bot.model.report import Tenant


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

    def shown_of(self, tenants: tuple[Tenant, ...]) -> tuple[Tenant, ...]:
        if not self.tenants:
            return tenants
        fits = _matcher(self.tenants)
        return tuple(tenant for tenant in tenants if fits(tenant.name) or fits(tenant.app))


def same_name(one: str, other: str) -> bool:
    return one.strip().lstrip("#@").lower() == other.strip().lstrip("#@").lower()


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE).match
