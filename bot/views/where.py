"""The answer to `where`: who serves something, who does not yet, and what they wait for."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bot.model.names import name_list
from bot.model.release import Release, TenantRelease
from bot.model.revisions import is_commit, short_revisions
from bot.views import phrases, release_card
from bot.views.document import Code, Moment, Paragraph, Part, Span, Strong, say
from bot.views.whereabouts import Standing, TenantPlace

THE_CHANGE = "the change"  # for what has no one version or commit
_SETS = 3  # with lines of their own
_LINES = 8
_MARKS = list(dict.fromkeys(("✅", "🟠", *phrases.PROGRESS_MARKS.values())))


class InSet(NamedTuple):
    name: str
    places: Sequence[TenantPlace]
    release: Release | None = None  # the one that brings what was asked for
    key: str = ""  # Rollout.key

    @property
    def pending(self) -> bool:
        return any(place.standing in (Standing.PENDING, Standing.UNKNOWN) for place in self.places)


def headline(what: str, found: Sequence[InSet], *, ended: bool = False) -> str:
    """ "1.1.0 serves on 1 of 4 tenants of sites." `ended` is for the tenants as they were when a release ended."""
    places = [place for one in found for place in one.places]
    counts = Counter(place.standing for place in places)
    serving, scope = counts[Standing.SERVES], found[0].name if len(found) == 1 else f"{len(found):,} sets"
    later = [place.later for place in places if place.later]
    if later and not (serving or counts[Standing.PENDING] or counts[Standing.UNKNOWN]):
        who = places[0].name if len(places) == 1 else scope
        return f"{who} {'have' if len(found) > 1 else 'has'} moved on from {what}."
    if len(places) == 1 and not ended:
        partly = "on all its pods " * (places[0].mark == "🟠")
        return {
            Standing.SERVES: f"{places[0].name} serves {what}.",
            Standing.PENDING: f"{places[0].name} does not serve {what} {partly}yet.",
            Standing.UNKNOWN: f"I cannot tell whether {places[0].name} serves {what}.",
        }.get(places[0].standing, f"{places[0].name} is not on {what}.")
    subject = what.capitalize() if what == THE_CHANGE else what
    verb = "reached" if ended else "serves on"
    if serving == len(places):
        return f"{subject} {verb} {f'all {serving:,} tenants' if serving > 1 else places[0].name} of {scope}."
    if serving or ended:
        moved = f" {len(later):,} more {'has' if len(later) == 1 else 'have'} moved on." * bool(later)
        return f"{subject} {verb} {serving:,} of {phrases.counted(len(places), 'tenant')} of {scope}.{moved}"
    if counts[Standing.UNKNOWN]:
        return f"I cannot prove that any tenant of {scope} serves {what}."
    return (
        f"No tenant of {scope} serves {what} yet."
        if counts[Standing.PENDING]
        else f"No tenant of {scope} is on {what} now."
    )


def body(found: Sequence[InSet], now: float, *, names: int = 5) -> list[Part]:
    """The sets that are not through come first."""
    ordered = sorted(found, key=lambda one: not one.pending)
    parts: list[Part] = []
    for one in ordered[:_SETS]:
        parts += [say(Strong(one.name))] * (len(found) > 1)
        parts.append(say(lines(one.places, names)))
        parts += [about(one.release, now)] if one.release else []
    if rest := [f"{one.name} ({_share(one.places)})" for one in ordered[_SETS:]]:
        parts.append(say(f"Name a set to ask about the others: {name_list(rest)}.", aside=True))
    return parts


def lines(places: Sequence[TenantPlace], names: int) -> str:
    groups: dict[tuple[str, str], list[TenantPlace]] = {}
    for place in sorted(places, key=_order):
        groups.setdefault((place.mark, place.label), []).append(place)
    shown = []
    for (mark, label), group in list(groups.items())[:_LINES]:
        details = {place.detail for place in group}
        detail = f". {group[0].detail}" if len(details) == 1 and group[0].detail else ""
        shown.append(f"{mark} {label}: {name_list([place.name for place in group], names)}{detail}")
    if rest := sum(map(len, list(groups.values())[_LINES:])):
        shown.append(f"… and {phrases.counted(rest, 'more tenant')}")
    return "\n".join(shown)


def about(release: Release, now: float) -> Paragraph:
    """Which release it is, and how long it has taken."""
    name = " · ".join(filter(None, (release_card.versions(release), release_card.first_commits(release))))
    timing: list[Span] = [f"{release_card.took(release, now)} so far"]
    if release.ended is not None:
        timing = [f"{release.outcome} after {release_card.took(release, now)}, ", Moment(release.ended)]
    elif release.usual and not release.stuck_since:
        timing.append(f", usually {release_card.usual_range(*release.usual)}")
    later = (f"\n{line}" for line in release_card.later_commits(release))
    return say(f"Release {name}".strip(), " · ", *timing, *later, aside=True)


def since(tenants: Sequence[TenantRelease]) -> list[Part]:
    served = (tenant for tenant in tenants if tenant.serves)
    return [
        say(f"That release reached {one.name} {'about ' * one.estimated}", Moment(one.served), ".")
        for one in served
        if one.served
    ]


def unproved_ancestry(commit: str, found: Sequence[InSet]) -> list[Part]:
    later = Counter(place.later for one in found for place in one.places if is_commit(place.later))
    if not (later and is_commit(commit)):
        return []
    earlier, newest = short_revisions([commit]), short_revisions([later.most_common(1)[0][0]])
    words = f"I do not read Git, so I cannot prove that {newest} contains {earlier}. This tells: "
    return [say(words, Code(f"git merge-base --is-ancestor {earlier} {newest} && echo yes"))]


def _order(place: TenantPlace) -> tuple[int, int]:
    return place.standing.value, _MARKS.index(place.mark) if place.mark in _MARKS else 0


def _share(places: Sequence[TenantPlace]) -> str:
    return f"{sum(place.standing is Standing.SERVES for place in places):,} of {len(places):,}"
