"""Which version each tenant's pods serve."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from bot.model.names import name_list, short_digest
from bot.model.report import PodView, Progress, Report, Role, Rollout, Tenant, Verdict, Visibility, WorkloadView
from bot.model.revisions import short_revisions
from bot.views import findings, impact, phrases, version_table
from bot.views.document import Attachment, Button, Buttons, Document, Link, Moment, Part, Span, Strong, Table, say
from bot.views.history import Histories, serving_since
from bot.views.names import Target, TenantApps, address, rollout_of, tenants_of

# With more groups than this, tenants run images of their own, and grouping by version would list them one by one.
_GROUPS = 8
_APPS = 5
_WORKLOADS = 4


def versions(
    report: Report,
    target: Target | None = None,
    *,
    csv: bool = False,
    histories: Histories | None = None,
    brief: bool = False,
    limit: int = 10,
) -> Document:
    """Tenants by version, or one tenant's pods. `histories` dates a tenant's version better than its pods can.

    `brief` is for a support channel, and leaves out pods, digests and commits.
    """
    tenants = tenants_of(report, target)
    if isinstance(target, TenantApps):
        gist, parts = _one_tenant(report, target, histories or {}, limit, brief)
    else:
        gist, parts = _fleet(report, target, tenants, limit, brief)
    if csv:
        return Document(gist, tuple(parts), Attachment("versions.csv", version_table.as_csv(report, tenants)))
    if tenants and not isinstance(target, TenantApps):
        parts.append(csv_button(target))
    return Document(gist, tuple(parts))


def csv_button(target: Target | None) -> Buttons:
    return Buttons((Button("All as CSV", "versions csv" if target is None else f"versions {address(target)} csv"),))


def _fleet(
    report: Report, rollout: Rollout | None, tenants: Sequence[Tenant], limit: int, brief: bool
) -> tuple[str, list[Part]]:
    one_set = rollout or (report.rollouts[0] if len(report.rollouts) == 1 else None)
    groups = _groups(tenants)
    newest = {served for (verdict, served), _ in groups if verdict is Verdict.CURRENT}
    counts: Counter[Verdict] = Counter()
    for (verdict, _), members in groups:
        counts[verdict] += len(members)
    verdicts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in phrases.VERDICT_MARKS if counts[verdict])
    scope = one_set.name if one_set else phrases.counted(len(report.rollouts), "rollout")
    gist = f"{scope}: {verdicts}" if tenants else f"No tenant is {'watched' if report.sets_visible else 'seen'}."
    parts: list[Part] = [say(Strong(gist))]
    for (verdict, served), members in groups:
        title = f"{served}, {verdict}" if served else verdict.capitalize()
        if served and all(t.progress is Progress.MOVING and phrases.lag_on_newest(t, newest) for t in members):
            title = f"{served}, finishing the update"
        elif all(tenant.never_deployed for tenant in members):
            title = "Not deployed yet"
        names = [tenant.name if one_set else tenant.app for tenant in members[:limit]]
        if not served and verdict is not Verdict.UNKNOWN:
            names = [_with_version(name, tenant) for name, tenant in zip(names, members, strict=False)]
        shown = name_list(names, limit // 2 if verdict is Verdict.CURRENT else limit, len(members))
        parts.append(say(f"{phrases.VERDICT_MARKS[verdict]} ", Strong(title), f" ({len(members):,}): {shown}"))
        parts += [] if brief else _revisions(members)
    return gist, parts + findings.visibility_notes(report, tenants)


def _groups(tenants: Sequence[Tenant]) -> list[tuple[tuple[Verdict, str], list[Tenant]]]:
    """By verdict, the worst first; within one verdict by version too, if its tenants share a few."""
    same: defaultdict[tuple[Verdict, tuple[tuple[str, int], ...]], list[Tenant]] = defaultdict(list)
    for tenant in tenants:
        same[tenant.verdict, tenant.serving].append(tenant)
    by_verdict: dict[Verdict, dict[frozenset[str], list[Tenant]]] = {verdict: {} for verdict in phrases.VERDICT_MARKS}
    for (verdict, serving), members in same.items():
        served = frozenset(() if verdict is Verdict.UNKNOWN else dict(serving))
        by_verdict[verdict].setdefault(served, []).extend(members)
    groups: list[tuple[tuple[Verdict, str], list[Tenant]]] = []
    for verdict, by_version in by_verdict.items():
        members = list(chain.from_iterable(by_version.values()))
        if len(by_version) > _GROUPS or 3 < len(by_version) == len(members):
            groups.append(((verdict, ""), members))
            continue
        for alike in sorted(by_version.values(), key=len, reverse=True):
            groups.append(
                ((verdict, "" if verdict is Verdict.UNKNOWN else phrases.version_list(alike[0].serving)), alike)
            )
    return groups


def _with_version(name: str, tenant: Tenant) -> str:
    return f"{name} ({phrases.version_list(tenant.serving)})" if tenant.serving else name


def _revisions(tenants: Sequence[Tenant]) -> list[Part]:
    """What is synced and what Git wants, if the tenants agree on it. Otherwise the CSV has it for each."""
    first = tenants[0]
    facts = (first.synced_revisions, first.wanted_revisions)
    if any((tenant.synced_revisions, tenant.wanted_revisions) != facts for tenant in tenants):
        return [say("Their Git revisions differ; each tenant's own answer has them.", aside=True)]
    synced, wanted = map(short_revisions, facts)
    if not synced and not wanted:
        return []
    if synced == wanted:
        spans: list[Span] = [f"Synced {synced}, which is what Git wants"]
    else:
        spans = [f"Synced {synced}" if synced else "No sync is on record"]
        spans.append(f"; Git wants {wanted}" if wanted else "; what Git wants is unknown")
        if first.wanted_version and all(tenant.wanted_version == first.wanted_version for tenant in tenants):
            spans.append(f", version {first.wanted_version}")
        if first.commit_subject:
            author = f" by {first.commit_author}" if first.commit_author else ""
            spans.append(f": “{phrases.shorten(first.commit_subject, 100)}”{author}")
        if first.compare_url and all(tenant.compare_url == first.compare_url for tenant in tenants):
            spans += " · ", Link("compare", first.compare_url)
    return [say(*spans, aside=True)]


def _one_tenant(
    report: Report, tenant_apps: TenantApps, histories: Histories, limit: int, brief: bool
) -> tuple[str, list[Part]]:
    urgency = list(phrases.VERDICT_MARKS)
    apps = sorted(tenant_apps.apps, key=lambda app: urgency.index(app.verdict))
    shown = apps[: max(_APPS, limit // 2)]
    sentences = [_sentence(app, rollout_of(report, app), histories, len(apps) > 1) for app in shown]
    parts: list[Part] = [say(*sentence) for sentence, _ in sentences]
    for app in [] if brief else shown:
        mark, verdict = phrases.VERDICT_MARKS[app.verdict], app.verdict.value
        if app.verdict is Verdict.CURRENT and app.progress is Progress.STUCK:
            mark, verdict = "🟡", "current version, but it needs attention"
        parts.append(say(f"{mark} ", Strong(app.app), f": {verdict}{_where(app)}"))
        parts += _revisions([app])
        workloads = app.workloads[: max(_WORKLOADS, limit // 3) if len(apps) == 1 or limit > 10 else 2]
        for workload in workloads:
            parts += _pods(workload, limit)
        if rest := app.workloads[len(workloads) :]:
            parts.append(say(f"Also {name_list([w.title for w in rest])}.", aside=True))
    if others := apps[len(shown) :]:
        parts.append(say(f"Its other apps: {name_list([f'{app.app} ({app.verdict})' for app in others])}."))
    return sentences[0][1], parts + findings.visibility_notes(report, apps)


def _sentence(tenant: Tenant, rollout: Rollout, histories: Histories, name_set: bool) -> tuple[list[Span], str]:
    """A sentence that support staff can pass on, and the same without its time for the notification."""
    seen = tenant.sight is Visibility.FULL and len(tenant.serving) == 1
    what = f"serves {phrases.version_name(tenant.serving[0][0])}" if seen else phrases.serves(tenant)
    opening = f"{f'In {rollout.name}, ' if name_set else ''}{tenant.name} {what}"
    since: list[Span] = []
    if seen and (began := serving_since(tenant, histories)):
        since = [" since ", Moment(began[0]), " or earlier" * began[1]]
    served = {version for version, _ in tenant.serving}
    clauses = (
        [f"Git wants {tenant.wanted_version}"] if tenant.wanted_version and served != {tenant.wanted_version} else []
    )
    clauses += _peers(tenant, rollout)
    words = {
        Progress.WAITING: "waits",
        Progress.STUCK: "is stuck",
        Progress.HELD: "waits on purpose",
        Progress.MOVING: "is rolling out",
    }.get(tenant.progress)
    if other := impact.other_workload(tenant):
        clauses.insert(0, f"its {other}")
    elif tenant.progress is Progress.MOVING and phrases.lag_on_newest(tenant, phrases.newest_versions(rollout.tenants)):
        clauses.append(f"{tenant.name} is finishing its update")
    elif words and not (tenant.progress is Progress.STUCK and phrases.has_only_notices(tenant)):
        clauses.append(f"{tenant.name} {words}{f' at step {tenant.step}' if tenant.step else ''}")
    closing = "".join(f"; {clause}" for clause in clauses) + "."
    return [opening, *since, closing], opening + closing


def _peers(tenant: Tenant, rollout: Rollout) -> list[str]:
    """How far the version of the tenants that are up to date has spread."""
    sole = [t for t in rollout.tenants if len(t.serving) == 1 and t.sight is Visibility.FULL and t.serving[0][0]]
    current = Counter(t.serving[0][0] for t in sole if t.verdict is Verdict.CURRENT)
    if len(rollout.tenants) < 2 or not current:
        return []
    version, count = current.most_common(1)[0]
    if len(current) > 1 and count * 2 <= current.total():
        return []
    if tenant.verdict is Verdict.CURRENT and len(tenant.serving) == 1:
        version = tenant.serving[0][0]
    count = sum(t.serving[0][0] == version for t in sole)
    return [f"{count:,} of {len(rollout.tenants):,} {'serves' if count == 1 else 'serve'} {version}"] if count else []


def _where(tenant: Tenant) -> str:
    return f" · {'/'.join(filter(None, (tenant.cluster, tenant.namespace)))}" if tenant.namespace else ""


def _pods(workload: WorkloadView, limit: int) -> list[Part]:
    wanted = f" of {workload.wanted_version}" if workload.wanted_version else ""
    state = f"wants {phrases.counted(workload.replicas, 'pod')}{wanted}" if workload.replicas else "is scaled to zero"
    parts: list[Part] = [say(f"{workload.title} {state}.")]
    pods = sorted(workload.pods, key=lambda pod: (pod.updated and pod.role is Role.SERVING, pod.updated, pod.name))
    if pods:
        asked = any(pod.answer is not None for pod in pods)
        header = ("POD", "VERSION", "DIGEST", "ROLE", *(["ANSWERS"] if asked else []))
        parts.append(Table(header, tuple(_pod(pod)[: len(header)] for pod in pods[:limit])))
    if rest := pods[limit:]:
        counts = Counter(f"{pod.role} {pod.version or '?'}" for pod in rest)
        entries = name_list([f"{count:,} {what}" for what, count in counts.most_common()])
        parts.append(say(f"{phrases.counted(len(rest), 'more pod')}: {entries}.", aside=True))
    return parts


def _pod(pod: PodView) -> tuple[str, ...]:
    answer = "not asked" if pod.answer is None else pod.answer or "no answer"
    role = ("crashing" if pod.crashing else pod.role.value) + ("" if pod.updated else ", old")
    return pod.name, pod.version or "?", short_digest(pod.digest).partition(":")[2] or "-", role, answer
