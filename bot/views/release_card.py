"""A release in words: its card, the card of several releases, and the lines that they are made of."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bot.model.durations import format_duration
from bot.model.names import name_list
from bot.model.release import Commit, CommitRole, Release, ReleaseOutcome, StepTimes, TenantRelease
from bot.model.report import Progress
from bot.model.revisions import short_revisions
from bot.views import phrases
from bot.views.document import Button, Buttons, Document, Link, Moment, Paragraph, Span, Strong, say

IncidentLinks = Mapping[str, str]
"""The address of each set's open incident, by Rollout.key. It is empty where the incident's message has none."""

_STEP_LINES = 6
_SET_LINES = 8
_LATER_COMMITS = 3
_MARKS = {
    None: "🚀",
    ReleaseOutcome.SERVED: "✅",
    ReleaseOutcome.REVERTED: "↩️",
    ReleaseOutcome.SUPERSEDED: "⏭️",
    ReleaseOutcome.UNPROVED: "❔",
    ReleaseOutcome.DELETED: "⚪",
}
_ROLES = {CommitRole.FIX: "Fix", CommitRole.REVERT: "Revert"}
_ESTIMATED = "“About” marks a time that stepwatch did not see itself."


def card(release: Release, links: IncidentLinks, now: float) -> Document:
    title, commits = f"{mark(release)} {headline(release)}", first_commits(release)
    if release.open:
        heading = say(f"{mark(release)} ", Strong(headline(release)), commits and f" · {commits}")
        parts = [heading, say(progress(release, now)), *stuck_line(release, links)]
    else:
        title = f"{title} · {took(release, now)}"
        parts = [say(f"{mark(release)} ", Strong(headline(release)), f" · {took(release, now)}")]
        parts += [say(" · ".join(filter(None, (versions(release), commits))))] * bool(versions(release) or commits)
    steps = step_lines(release)
    parts += [say("\n".join(steps))] * bool(steps)
    notes = [*later_commits(release), *[_ESTIMATED] * any("about" in line for line in (title, *steps))]
    parts += [say("\n".join(notes), aside=True)] * bool(notes)
    buttons = [Button("Follow", f"follow {release.id}")] * release.open
    buttons += [Button("What changed", f"changes {release.id}"), Button("Tenants", f"where {release.id}")]
    return Document(title, (*parts, Buttons(tuple(buttons))))


def card_of_many(releases: Sequence[Release], card_id: str, links: IncidentLinks, now: float) -> Document:
    """One message for the sets that one commit moves, or for more releases at once than a channel should get."""
    shared = set.intersection(*({commit.revision for commit in release.commits} for release in releases))
    commit = next((c for r in releases for c in r.commits if c.revision in shared), None)
    running, count = [release for release in releases if release.open], len(releases)
    tenants = [tenant for release in releases for tenant in release.tenants]
    began = min(release.began for release in releases)
    lasted = _duration((now if running else max(r.ended or began for r in releases)) - began, releases)
    what = commit_words(commit) if commit else ""
    if running:
        sign, title = "🚀", f"{count} releases" if commit is None else f"A release of {count} sets"
        bar = phrases.bar(_serving(tenants), len(tenants))
        state = f"{bar} {count - len(running)} of {count} through · {lasted} so far"
        state += f"\n{_serving(tenants):,} of {phrases.counted(len(tenants), 'tenant')} serve the change"
    else:
        outcomes = Counter(release.outcome for release in releases)
        served = outcomes[ReleaseOutcome.SERVED] == count
        sign = "✅" if served else "🏁"
        title = f"All {count} releases {'serve' if served else 'have ended'} · {lasted}"
        state = "" if served else ", ".join(f"{times} {outcome}" for outcome, times in outcomes.most_common())
    parts = [say(f"{sign} ", Strong(title), what and f" · {what}"), *[say(state)] * bool(state)]
    buttons = [Button("Follow", f"follow {card_id}")] * bool(running) + [Button("Releases", "releases")]
    buttons += [Button("Tenants", f"where {commit.revision}")] if commit else []
    gist = " · ".join(filter(None, (f"{sign} {title}", what)))
    return Document(gist, (*parts, set_lines(releases, links), Buttons(tuple(buttons))))


def set_lines(releases: Sequence[Release], links: IncidentLinks) -> Paragraph:
    """A line for each of the releases that most need a look."""
    ordered = sorted(
        releases, key=lambda r: (not r.stuck_since, not r.open, r.outcome is ReleaseOutcome.SERVED, r.name)
    )
    spans: list[Span] = []
    for release in ordered[:_SET_LINES]:
        if release.stuck_since:
            spans += [f"\n🔴 {headline(release)}: stuck{_where(release)}", *incident_link(release, links)]
        elif release.open:
            spans.append(f"\n🔄 {headline(release)}: {_serving(release.tenants):,} of {len(release.tenants):,}")
        else:
            spans.append(f"\n{mark(release)} {headline(release)}")
    more = f"\n… and {len(ordered) - _SET_LINES:,} more" * (len(ordered) > _SET_LINES)
    return say(str(spans[0]).lstrip(), *spans[1:], more)


def mark(release: Release) -> str:
    return _MARKS[release.outcome]


def headline(release: Release) -> str:
    """ "sites 1.0.0 → 1.1.0" while it runs, and then "sites 1.1.0 serves on all 50 tenants"."""
    name, tenants = release.name, release.tenants
    whole = f"{name} {versions(release)}".strip()
    proved = [tenant for tenant in tenants if tenant.proved]
    final = _few([tenant.served_version or tenant.new_version for tenant in proved], "versions")
    match release.outcome:
        case None:
            return whole
        case ReleaseOutcome.SERVED if final.endswith(" versions"):
            return f"{name} serves on {_all(release)}, in {final}"
        case ReleaseOutcome.SERVED:
            return f"{f'{name} {final}'.strip()} serves on {_all(release)}"
        case ReleaseOutcome.REVERTED if len(proved) == len(tenants):
            return f"{name} was reverted" + f", and is back on {final}" * bool(final)
        case ReleaseOutcome.REVERTED:
            return f"{name} was reverted in Git, but {_unseen(tenants)}"
        case ReleaseOutcome.SUPERSEDED:
            return f"{whole} was superseded"
        case ReleaseOutcome.UNPROVED if not all(tenant.done for tenant in tenants):
            return f"{whole} serves on {len(proved):,} of {len(tenants):,} tenants, and {_unseen(tenants)}"
        case ReleaseOutcome.UNPROVED if tenants:
            return f"{whole} is synced, but {_unseen(tenants)}"
        case ReleaseOutcome.UNPROVED:
            return f"{whole} has ended, but how is not known"
        case ReleaseOutcome.DELETED:
            return f"{whole} was deleted before its end, or is no longer watched"


def versions(release: Release) -> str:
    """ "1.0.0 → 1.1.0", with what is known so far. Tenants may have different ones."""
    old = _few([tenant.old_version for tenant in release.tenants], "versions")
    changed = [tenant.new_version for tenant in release.tenants if tenant.new_version != tenant.old_version]
    # Until a tenant shows what a fix brings, and after a revert, the version that was tried names the release.
    new = _few(changed, "versions") or "".join(release.versions[-1:])
    if new:
        return f"{old} → {new}" if old else new
    # The old version names a release only once a tenant has shown that it stays.
    return old if any(tenant.served for tenant in release.tenants) else ""


def first_commits(release: Release) -> str:
    first = [commit for commit in release.commits if commit.role is CommitRole.FIRST]
    return name_list([commit_words(commit) for commit in first], 2)


def later_commits(release: Release) -> list[str]:
    later = [commit for commit in release.commits if commit.role in _ROLES]
    return [f"{_ROLES[commit.role]}: {commit_words(commit)}" for commit in later[-_LATER_COMMITS:]]


def commit_words(commit: Commit) -> str:
    subject = f" “{phrases.shorten(commit.subject, 80)}”" if commit.subject else ""
    return phrases.shorten(short_revisions([commit.dry or commit.revision]), 60) + subject


def took(release: Release, now: float) -> str:
    return _duration(release.duration(now), [release])


def progress(release: Release, now: float) -> str:
    """ "▰▰▰▰▰▰▱▱▱▱ 31 of 50 tenants serve it · 9 min so far, usually 12–18 min". A stuck release shows no clock."""
    tenants, serving = release.tenants, _serving(release.tenants)
    bar = phrases.bar(serving, len(tenants))
    line = f"{bar} {serving:,} of {phrases.counted(len(tenants), 'tenant')} serve{'s' * (serving == 1)} it"
    if unproved := sum(tenant.done and not tenant.proved for tenant in tenants):
        line += f", and {unproved:,} more by Argo CD's word"
    if not release.stuck_since:
        usual = f", usually {usual_range(*release.usual)}" if release.usual else ""
        line += f" · {'at least ' * release.began_estimated}{format_duration(release.duration(now))} so far{usual}"
    if back := sum(tenant.back for tenant in tenants):
        line += f"\n↩️ Reverted in Git for {phrases.counted(back, 'tenant')} so far"
    return line


def stuck_line(release: Release, links: IncidentLinks) -> list[Paragraph]:
    if release.stuck_since:
        return [say(f"🔴 Stuck{_where(release)} since ", Moment(release.stuck_since), *incident_link(release, links))]
    return [say("🟡 It moves again", *incident_link(release, links))] if links.get(release.rollout) else []


def step_lines(release: Release) -> list[str]:
    """ "✅ Step 1: 2 tenants, 1 min", "🔄 Step 2: 11 of 25". Empty for a set without steps."""
    by_step: dict[int | None, list[TenantRelease]] = {}
    for tenant in release.tenants:
        by_step.setdefault(tenant.step, []).append(tenant)
    steps = [times for times in release.steps if times.step is not None and times.step in by_step]
    if release.outcome in (ReleaseOutcome.REVERTED, ReleaseOutcome.DELETED):
        return []
    # Of many steps, those around the current one get a line each, and the earlier and later ones share two.
    current = next((at for at, times in enumerate(steps) if not all(t.done for t in by_step[times.step])), len(steps))
    first = max(0, min(current - 1, len(steps) - _STEP_LINES))
    runs = [steps[:first], *([times] for times in steps[first : first + _STEP_LINES]), steps[first + _STEP_LINES :]]
    return [_step_line(release, run, [t for times in run for t in by_step[times.step]]) for run in runs if run]


def _step_line(release: Release, run: Sequence[StepTimes], tenants: Sequence[TenantRelease]) -> str:
    label = f"Step {run[0].step}" if len(run) == 1 else f"Steps {run[0].step}–{run[-1].step}"
    states = {Progress.UNKNOWN if tenant.done and not tenant.proved else tenant.progress for tenant in tenants}
    if states == {Progress.DONE, Progress.WAITING}:
        states.add(Progress.MOVING)
    sign = next(sign for state, sign in phrases.PROGRESS_MARKS.items() if state in states)
    who = tenants[0].name if len(tenants) == 1 else phrases.counted(len(tenants), "tenant")
    if all(tenant.back for tenant in tenants):
        return f"↩️ {label}: {who}"
    if all(tenant.done for tenant in tenants):
        seconds = [times.duration for times in run if times.duration is not None]
        about = "about " * any(times.estimated for times in run)
        return f"{sign} {label}: {who}" + f", {about}{format_duration(sum(seconds))}" * bool(seconds)
    if not release.open:
        return f"{mark(release)} {label}: {sum(bool(one.served) for one in tenants):,} of {len(tenants):,} got it"
    counted = len(tenants) > 1 and states != {Progress.WAITING}
    return f"{sign} {label}: " + (f"{_serving(tenants):,} of {len(tenants):,}" if counted else who)


def incident_link(release: Release, links: IncidentLinks) -> list[Span]:
    return [" · ", Link("see the incident", url)] if (url := links.get(release.rollout)) else []


def _where(release: Release) -> str:
    return phrases.at_step(release.stuck_step, release.step_count)


def _serving(tenants: Sequence[TenantRelease]) -> int:
    return sum(tenant.serves for tenant in tenants)


def _all(release: Release) -> str:
    count = len(release.tenants)
    if count == 1:
        return "its pods" if release.tenants[0].name == release.name else release.tenants[0].name
    return f"all {count:,} tenants" + " that it changes" * (count < release.set_size)


def _unseen(tenants: Sequence[TenantRelease]) -> str:
    return f"the pods of {name_list([one.name for one in tenants if not one.proved], 2)} cannot be seen"


def _few(values: Sequence[str], noun: str) -> str:
    common = [phrases.shorten(value, 60) for value, _ in Counter(filter(None, values)).most_common()]
    return " and ".join(common) if len(common) <= 2 else f"{len(common):,} {noun}"


def _duration(seconds: float, releases: Sequence[Release]) -> str:
    return "about " * any(release.estimated for release in releases) + format_duration(seconds)


def usual_range(low: float, high: float) -> str:
    """ "12–18 min", "40 s–2 min", or one duration if both read the same."""
    short, long = format_duration(low), format_duration(high)
    if short == long:
        return short
    number, _, unit = short.partition(" ")
    return f"{number if long.partition(' ')[2] == unit else short}–{long}"
