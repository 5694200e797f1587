"""The words that an incident's messages, timeline and listings share."""

from collections.abc import Sequence

from bot.model.base import HUB
from bot.model.report import Tenant
from bot.notify.records import CauseGroup, Incident, Names, Situation
from bot.views import phrases

_NAMES = 3
_GIST = 400


def names(tenants: Sequence[Tenant]) -> Names:
    return Names(tuple(tenant.name for tenant in tenants[:_NAMES]), len(tenants))


def listed(some: Names, noun: str = "tenant") -> str:
    """ "a, b, c", or for more, the count first: "250 tenants (a, b, …)"."""
    if some.count <= len(some.first):
        return ", ".join(some.first)
    return f"{phrases.counted(some.count, noun)} ({', '.join(some.first[:2])}, …)"


def after_the_first(some: Names) -> str:
    return listed(Names(some.first[1:], some.count - 1), "more tenant")


def scale(situations: Sequence[Situation]) -> str:
    """ "100 tenants affected · 25 down · 250 waiting"."""
    at_fault = sum(seen.at_fault.count for seen in situations)
    others = {"down": sum(s.down.count for s in situations), "waiting": sum(s.blocked.count for s in situations)}
    counts = [f"{count:,} {word}" for word, count in others.items() if count]
    return " · ".join([f"{phrases.counted(at_fault, 'tenant')} affected"] * bool(at_fault) + counts)


def spoke(tenant: Tenant) -> str:
    return "" if tenant.cluster == HUB else tenant.cluster


def located(name: str, cluster: str) -> str:
    return f"{name} (cluster {cluster})" if cluster else name


def cause_line(situation: Situation) -> str:
    """ "tenant-b and 2 more: PreSync hook Job/setup failed (exit 1)." """
    if not situation.troubles:
        return situation.facts[0] if situation.facts else ""
    return trouble_line(situation.troubles[0])


def trouble_line(trouble: CauseGroup) -> str:
    summary = phrases.shorten(trouble.finding.summary, 240)
    if not trouble.tenants.count:
        return summary
    more = f" and {trouble.tenants.count - 1:,} more" if trouble.tenants.count > 1 else ""
    return f"{located(trouble.tenants.first[0], trouble.cluster)}{more}: {summary}"


def quote(situation: Situation) -> str:
    return situation.troubles[0].finding.headline if situation.troubles else ""


def took(incident: Incident, until: float) -> str:
    seen = incident.situation
    return phrases.lasted(incident.opened if seen.since is None else seen.since, until, seen.at_least)


def also_down(situation: Situation) -> str:
    """ " Down: tenant-b.", with its leading space. Drift has no troubles, and says so in its title."""
    return f" Down: {listed(situation.down)}." if situation.down.count and situation.troubles else ""


def gist(text: str) -> str:
    return phrases.shorten(text, _GIST)
