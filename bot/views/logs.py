"""Chooses one run of a tenant's hook or pod, and shows its log."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bot.diagnosis.argocd.operations import stem
from bot.errors import UserError
from bot.model.evidence import Log, LogRef, relay_cluster
from bot.model.names import name_list
from bot.model.report import Report, Tenant, Visibility
from bot.text.excerpt import excerpt
from bot.views import hooks, phrases
from bot.views.document import Attachment, Button, Buttons, Document, Moment, Part, Span, Strong, Verbatim, say
from bot.views.names import address


@dataclass(frozen=True, slots=True)
class Choice:
    """The run whose log is shown, and its place among the runs of the same hook or pod."""

    ref: LogRef
    subject: str  # "PreSync hook Job/setup"
    word: str  # names the subject in a further request
    attempt: int  # from 1, among the runs that can still be read
    attempts: int
    saved: Log | None = None
    unit: str = "log"  # what is counted. The alert counts syncs as attempts, so that word would contradict it.


@dataclass(frozen=True, slots=True)
class _Subject:
    title: str
    word: str
    phase: str
    refs: tuple[LogRef, ...]  # the most relevant one last
    passed: bool = False


def saved_for(report: Report, tenant: Tenant, saved: Iterable[Log], *, unassigned: bool) -> list[Log]:
    """The saved logs that are proved to be the tenant's. `report` must hold every tenant, hidden ones too.

    `unassigned` adds those that 0.1.0 stored, which name no app, unless another tenant's last sync lists their hook.
    """
    refs = [*(ref for hook in tenant.hooks for ref in hook.logs), *(f.log for f in tenant.findings if f.log)]
    uids = {*(ref.pod_uid for ref in refs), *(hook.uid for hook in tenant.hooks)} - {""}
    own_hooks, other_hooks = {(hook.namespace, hook.name) for hook in tenant.hooks}, hooks.of_others(report, tenant)

    def proved(log: Log) -> bool:
        ref = log.ref
        if ref.cluster != tenant.cluster:
            return ref.cluster == relay_cluster(tenant.key)
        if log.app or not uids.isdisjoint((ref.pod_uid, ref.owner_uid)):
            return log.app in (tenant.key, "", None)
        if (ref.namespace, ref.owner) in other_hooks:
            return False
        in_last_sync = tenant.sync_started is not None and log.at >= tenant.sync_started
        return (in_last_sync and (ref.namespace, ref.owner) in own_hooks) or (unassigned and log.app is None)

    return list(filter(proved, saved))


def choose(tenant: Tenant, saved: Iterable[Log] = (), hook: str = "", attempt: int | None = None) -> Choice:
    """The run that explains the tenant's trouble, else its last hook's.

    `saved` comes from `saved_for`. `hook` is a hook's name or phase, a pod or a container.
    A negative `attempt` counts back from the last.
    """
    kept = {log.ref.key: log for log in saved if not log.error}
    subjects = _subjects(tenant, list(kept.values()))
    subject = _named(tenant, subjects, hook.lower()) if hook else next((s for s in subjects if s.refs), None)
    if subject is None or not subject.refs:
        raise UserError(_nothing_to_read(tenant, subject or next(iter(subjects), None)))
    asked = [ref for ref in subject.refs if hook.lower() in (ref.container, ref.pod)]
    best = (asked or subject.refs)[-1]
    runs = _by_time([ref for ref in subject.refs if ref.container == best.container], kept)
    unit = "pod" if len({ref.pod_uid or ref.pod for ref in runs}) == len(runs) else "run"
    if attempt is None:
        index = runs.index(best)
    elif 1 <= abs(attempt) <= len(runs):
        index = attempt - 1 if attempt > 0 else len(runs) + attempt
    else:
        raise UserError(f"{subject.title} of {tenant.name} has {phrases.counted(len(runs), unit)} that can be read.")
    word = hook if asked and hook.lower() == best.container else subject.word
    return Choice(runs[index], subject.title, word, index + 1, len(runs), kept.get(runs[index].key), unit)


def _by_time(runs: list[LogRef], kept: Mapping[str, Log]) -> list[LogRef]:
    """A run whose log was never fetched has no time of its own, and stays behind the one listed before it."""
    ends: dict[str, float] = {}
    latest = 0.0
    for ref in runs:
        log = kept.get(ref.key)
        ends[ref.key] = log.at if log else latest
        latest = max(latest, ends[ref.key])
    return sorted(runs, key=lambda ref: ends[ref.key])


def _subjects(tenant: Tenant, saved: list[Log]) -> list[_Subject]:
    """The hooks, and the pods that findings quote: the failing ones first."""
    quoted = [finding.log for finding in tenant.findings if finding.log]
    relevant = hooks.most_relevant(tenant)
    subjects: list[_Subject] = []
    latest_first = tenant.hooks[::-1]
    for hook in sorted(latest_first, key=lambda hook: hook is not relevant):
        place = (hook.namespace, stem(hook.name))
        known = [*(log.ref for log in saved), *reversed(quoted)]
        own = [ref for ref in known if (ref.namespace, stem(ref.owner)) == place]
        refs = _last_of_each([*own, *hook.logs, *(ref for ref in reversed(quoted) if ref in own)])
        title = f"{hook.phase} hook {hook.title}"
        subjects.append(_Subject(title, place[1], hook.phase.lower(), refs, hook.outcome == "Succeeded"))
    taken = {ref.key for subject in subjects for ref in subject.refs}
    for ref in quoted:
        if ref.key not in taken:
            earlier = [log.ref for log in saved if (log.ref.pod, log.ref.pod_uid) == (ref.pod, ref.pod_uid)]
            subjects.append(_Subject(f"Pod/{ref.pod}", ref.pod, "", _last_of_each([*earlier, ref])))
            taken.add(ref.key)
    return sorted(subjects, key=lambda subject: not quoted or quoted[0].key not in {ref.key for ref in subject.refs})


def _last_of_each(refs: list[LogRef]) -> tuple[LogRef, ...]:
    unique: dict[str, LogRef] = {}
    for ref in refs:
        unique.pop(ref.key, None)
        unique[ref.key] = ref
    return tuple(unique.values())


def _named(tenant: Tenant, subjects: list[_Subject], word: str) -> _Subject:
    word = word.rpartition("/")[2]
    exact = [s for s in subjects if stem(word) in (s.word, s.phase)]
    inside = [s for s in subjects if any(word in (ref.pod, ref.container) for ref in s.refs)]
    partly = [s for s in subjects if word in s.word]
    if exact or inside or len(partly) == 1:
        return (exact or inside or partly)[0]
    known = name_list([subject.word for subject in partly or subjects])
    if partly:
        raise UserError(f"'{word}' is ambiguous. Name one of: {known}.")
    problem = f"{tenant.name} has no hook called '{phrases.shorten(word, 80)}'."
    raise UserError(f"{problem} It has: {known}." if known else f"{problem} Its last sync ran none.")


def _nothing_to_read(tenant: Tenant, subject: _Subject | None) -> str:
    if tenant.sight is Visibility.HUB_ONLY:
        return f"The logs of {tenant.name} cannot be read: there is no access to {tenant.cluster}."
    if tenant.sight is Visibility.STALE:
        return f"The logs of {tenant.name} cannot be read: its pods cannot be seen just now, and no log was saved."
    if subject is None:
        return f"{tenant.name} has no log to show: its last sync ran no hook, and no finding quotes a pod."
    if subject.passed:
        return f"{subject.title} of {tenant.name} passed. Its pods are gone, and no log of them was saved."
    return f"{subject.title} of {tenant.name} has no log: its pods never ran, or they are gone and none was saved."


def title(tenant: Tenant, choice: Choice) -> str:
    attempt = f", {choice.unit} {choice.attempt} of {choice.attempts}" if choice.attempts > 1 else ""
    return f"{tenant.name}: {choice.subject}{attempt}"


def quote(tenant: Tenant, choice: Choice, text: str) -> str:
    """The excerpt of `text`. That of an ended run is the alert's own, which a passing run may have improved."""
    if text.strip() and choice.saved and choice.saved.exit_code:
        quoted = (finding.excerpt for finding in tenant.findings if finding.log == choice.ref)
        return next(quoted, "") or excerpt(text)
    return excerpt(text)


def show(tenant: Tenant, choice: Choice, text: str) -> Document:
    """The excerpt, with the whole of the redacted `text` attached unless the excerpt is all of it."""
    gist = title(tenant, choice)
    facts: list[Span] = [f"Pod {choice.ref.pod}, container {choice.ref.container}"]
    if choice.saved and choice.saved.exit_code is not None:
        facts.append(f" · exit {choice.saved.exit_code}")
    if choice.saved and choice.saved.finished is not None:
        facts += " · ended ", Moment(choice.saved.finished)
    shown = quote(tenant, choice, text)
    parts: list[Part] = [
        say(Strong(gist)),
        say(*facts, aside=True),
        Verbatim(shown) if shown else say("The log is empty."),
    ]
    neighbours = (("Earlier attempt", choice.attempt - 1), ("Later attempt", choice.attempt + 1))
    words = f"logs {address(tenant)} {choice.word} attempt"
    if buttons := tuple(Button(label, f"{words} {n}") for label, n in neighbours if 1 <= n <= choice.attempts):
        parts.append(Buttons(buttons))
    if shown.split() == text.split():
        return Document(gist, tuple(parts))
    filename = re.sub(r"[^A-Za-z0-9_-]+", "-", f"{tenant.app}-{choice.word}")[:100].strip("-")
    return Document(gist, tuple(parts), Attachment(f"{filename}-{choice.attempt}.log", text))
