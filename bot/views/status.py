"""Where the rollouts stand, and who waits."""

from collections import Counter

from msgspec.structs import replace

from bot.model.names import name_list
from bot.model.report import Report, Rollout, State
from bot.views import findings, impact, phrases
from bot.views.document import Button, Buttons, Document, Part, Strong, remark, say
from bot.views.names import Target, TenantApps, address, rollouts_of, set_names
from bot.views.versions import csv_button
from bot.views.why import explain_rollout, explain_tenant

NOTHING_WATCHED = "No ApplicationSet is being watched."


def status(report: Report, target: Target | None = None, *, argocd_url: str = "", limit: int = 10) -> Document:
    """One set, one tenant, or the fleet with at most `limit` of its sets named in each list."""
    if isinstance(target, TenantApps):
        return explain_tenant(report, target, argocd_url)
    if target is not None:
        return explain_rollout(report, target, argocd_url, depth=1)
    if len(report.rollouts) == 1:
        return explain_rollout(report, report.rollouts[0], argocd_url, depth=1)
    return _fleet(report, limit)


def why(report: Report, target: Target | None = None, *, argocd_url: str = "", limit: int = 10) -> Document:
    """Like `status`, with the excerpt and the next step of each cause. No target means the one unfinished set."""
    unfinished = [rollout for rollout in report.rollouts if rollout.state is not State.COMPLETE]
    if target is None and len(unfinished) == 1:
        target = unfinished[0]
    if isinstance(target, Rollout):
        return explain_rollout(report, target, argocd_url, depth=max(1, limit // 2))
    return status(report, target, argocd_url=argocd_url, limit=limit)


def _fleet(report: Report, limit: int) -> Document:
    if not report.rollouts:
        text = NOTHING_WATCHED if report.sets_visible else "No ApplicationSet can be seen now."
        return Document(text, (say(text), *findings.blind_spots(report)))
    counts = Counter(rollout.state for rollout in report.rollouts)
    states = ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state])
    gist = f"{phrases.counted(len(report.rollouts), 'rollout')}: {states}"
    order = list(State)
    unfinished = sorted(
        (r for r in report.rollouts if r.state is not State.COMPLETE), key=lambda r: order.index(r.state)
    )
    parts: list[Part] = [say(Strong(gist)), *findings.blind_spots(report)]
    called = set_names(report.rollouts, unfinished)
    named = list(zip(unfinished, called, strict=True))
    parts += [_in_brief(report, replace(rollout, name=name)) for rollout, name in named[:limit]]
    if rest := called[limit:]:
        parts.append(say(f"Also not complete: {name_list(rest, limit)}."))
    if complete := set_names(report.rollouts, (r for r in report.rollouts if r.state is State.COMPLETE)):
        parts.append(say(f"✅ Complete: {name_list(complete, limit)}."))
    if unfinished:
        parts.append(Buttons(tuple(Button(name, f"status {address(rollout)}") for rollout, name in named[:4])))
    return Document(gist, tuple(parts))


def _in_brief(report: Report, rollout: Rollout) -> Part:
    facts = [phrases.lasted(rollout.since, report.at, rollout.at_least)] if rollout.since is not None else []
    if rollout.blocked:
        facts.append(f"{len(rollout.blocked):,} waiting")
    if rollout.findings:
        more = f" (+{len(rollout.findings) - 1:,} more)" if len(rollout.findings) > 1 else ""
        detail = f"{impact.of(rollout).sentences} {findings.in_brief(rollout.findings[0])}{more}"
    else:
        detail = phrases.progress_counts(rollout.tenants)
    heading = Strong(phrases.headline(rollout))
    mark = phrases.STATE_MARKS[rollout.state]
    return say(f"{mark} ", heading, "".join(f" · {fact}" for fact in facts), f"\n{detail}" if detail else "")


def blocked(report: Report, target: Target | None = None, *, limit: int = 10) -> Document:
    """The tenants that still need the change and wait for the step that holds it."""
    rollouts = rollouts_of(report, target)
    holding = sorted((rollout for rollout in rollouts if rollout.blocked), key=lambda rollout: -len(rollout.blocked))
    if not holding:
        unseen = [rollout.name for rollout in rollouts if rollout.state is State.UNKNOWN]
        if unseen or not report.sets_visible:
            return remark(f"Nobody is known to wait, but {name_list(unseen) or 'Argo CD'} cannot be seen in full.")
        where = "" if target is None else f" in {name_list([rollout.name for rollout in rollouts])}"
        return remark(f"Nobody is waiting{where}.")
    total = sum(len(rollout.blocked) for rollout in holding)
    gist = f"{phrases.counted(total, 'tenant')} waiting in {name_list([r.name for r in holding], 3)}"
    parts: list[Part] = [say(Strong(gist))]
    for rollout in holding[:limit]:
        parts.append(say(f"{phrases.STATE_MARKS[rollout.state]} {phrases.headline(rollout)}."))
        if len(holding) == 1:
            parts += _by_step(rollout, limit)
        elif waiting := phrases.waiting_sentence(rollout):
            parts.append(say(waiting))
    parts += findings.visibility_notes(report, [t for rollout in holding for t in phrases.blocked_tenants(rollout)])
    parts.append(csv_button(target))
    return Document(gist, tuple(parts))


def _by_step(rollout: Rollout, limit: int) -> list[Part]:
    waiting = phrases.blocked_tenants(rollout)
    steps: dict[int | None, list[str]] = {}
    for tenant in waiting:
        steps.setdefault(tenant.step, []).append(tenant.name)
    lines = [
        f"⏸ {f'Step {step}' if step else 'Waiting'}: {name_list(names, 2 * limit)}"
        for step, names in list(steps.items())[:limit]
    ]
    if later := list(steps.values())[limit:]:
        lines.append(
            f"⏸ {phrases.counted(len(later), 'later step')}: {phrases.counted(sum(map(len, later)), 'tenant')}"
        )
    return [say("\n".join(lines))] if lines else []
