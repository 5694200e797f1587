"""Answers that read from a cluster or the store: logs, events, a comparison of hooks, and the saved snapshot."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace

from bot.errors import LogUnavailable, UserError
from bot.incidents.records import Incident
from bot.model.evidence import Log, LogRef, app_space
from bot.model.report import HookView, Tenant
from bot.slack.answers.asking import Asking
from bot.slack.responder import BinaryAttachment
from bot.store.base import StoreUnavailable
from bot.views import compare as compare_view
from bot.views import events as events_view
from bot.views import hooks, phrases
from bot.views import logs as logs_view
from bot.views.document import Attachment, Button, Buttons, Code, Document, Moment, Strong, say

_AS_A_FILE = ("full", "file", "whole")
_ATTEMPT = ("attempt", "try")
_ATTEMPTS = {"first": 1, "second": 2, "third": 3, "previous": -2, "earlier": -2}


def logs(asking: Asking) -> Document:
    as_a_file = asking.has(*_AS_A_FILE)
    asking, attempt = _take_attempt(asking.without(*_AS_A_FILE))
    if incident := _past_incident(asking):
        return _quoted_log(asking, incident, attempt, as_a_file)
    tenant, hook = _tenant_and_hook(asking)
    choice = logs_view.choose(tenant, _of_this_change(tenant, asking.archive.logs()), hook, attempt)
    return _shown(asking, tenant, choice, as_a_file)


def events(asking: Asking) -> Document:
    tenant = asking.tenant()
    places = events_view.namespaces(tenant)
    try:
        found = [event for namespace in places for event in asking.sources.read_events(tenant.cluster, namespace)]
    except LogUnavailable as cause:
        raise UserError(f"The events of {tenant.name} cannot be read: {cause}") from None
    return events_view.events(tenant, found, asking.now, alone=asking.visible.lives_alone(tenant))


def compare(asking: Asking) -> Document:
    pair = compare_view.choose(asking.report, asking.tenant())
    ours = _hook_text(asking, pair.tenant, pair.hook, pair.log)
    return compare_view.compare(pair, ours, _hook_text(asking, pair.peer, pair.peer_hook, pair.peer_log))


def snapshot(asking: Asking) -> Document:
    incident = asking.incidents(closed_too=True)[0]
    files = asking.archive.snapshot(incident.id)
    if not files:
        raise UserError(f"No snapshot is kept for incident {incident.id}. Take one now with: stepwatch snapshot DIR")
    folder, packed = f"snapshot-{incident.id}", io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(f"{folder}/{path}", content)
    gist = f"Snapshot of {incident.name} as incident {incident.id} opened"
    parts = (
        say(Strong(gist), " · ", Moment(incident.opened)),
        say("It is redacted. Unzip it, then: ", Code(f"stepwatch status --snapshot {folder}")),
    )
    return Document(gist, parts, BinaryAttachment(f"{folder}.zip", "", packed.getvalue()))


def _take_attempt(asking: Asking) -> tuple[Asking, int | None]:
    words = asking.question.words
    for word, following in zip(words, (*words[1:], ""), strict=False):
        if word in _ATTEMPTS and word not in asking.visible.names:
            return asking.without(word, *_ATTEMPT), _ATTEMPTS[word]
        if word in _ATTEMPT and following.isdecimal() and len(following) < 9:
            at = words.index(word)
            question = replace(asking.question, words=words[:at] + words[at + 2 :])
            return replace(asking, question=question), int(following)
    if "attempt" in words and not asking.question.sentence:
        raise UserError("Say which attempt, from 1: logs tenant-b attempt 2")
    return asking.without(*_ATTEMPT), None


def _past_incident(asking: Asking) -> Incident | None:
    """After the fix the hook passes, and its new log is not what a post-mortem is after."""
    if incident := asking.incident_by_id():
        return incident
    if asking.name() or any(incident.open for incident in asking.thread):
        return None
    return next((incident for incident in asking.thread if incident.logs), None)


def _quoted_log(asking: Asking, incident: Incident, attempt: int | None, as_a_file: bool) -> Document:
    count = len(incident.logs)
    number = count if attempt is None else attempt if attempt >= 0 else count + 1 + attempt
    if not 1 <= number <= count:
        raise UserError(f"Incident {incident.id} has {phrases.counted(count, 'log')} that can be shown here.")
    ref = incident.logs[number - 1]
    saved = next((log for log in asking.archive.logs() if log.ref == ref), None)
    choice = logs_view.Choice(ref, f"{ref.owner or ref.pod} in {ref.namespace}", ref.container, number, count, saved)
    # The tenant may be gone by now, and the view needs only its names.
    tenant = Tenant(incident.id, "", f"Incident {incident.id}", incident.rollout)
    document = _shown(asking, tenant, choice, as_a_file)
    steps = (("Earlier attempt", number - 1), ("Later attempt", number + 1))
    buttons = tuple(Button(label, f"logs {incident.id} attempt {n}") for label, n in steps if 1 <= n <= count)
    parts = (part for part in document.parts if not isinstance(part, Buttons))
    return replace(document, parts=(*parts, Buttons(buttons)))


def _tenant_and_hook(asking: Asking) -> tuple[Tenant, str]:
    words = asking.question.words
    tenant = asking.at_fault(asking.thread)
    if tenant and asking.visible.names.isdisjoint(words) and (hook := _hook_among(words, tenant)):
        return tenant, hook
    tenant, name = asking.tenant(), asking.name()
    others = list(words)
    if name:
        others.remove(name)
    return tenant, _hook_among(others, tenant) if asking.question.sentence else next(iter(others), "")


def _of_this_change(tenant: Tenant, saved: Sequence[Log]) -> list[Log]:
    """Without a hook's runs up to its last pass in an earlier sync, which would count as attempts at this one."""
    kept = [log for log in saved if log.ref.cluster in (tenant.cluster, app_space(tenant.key))]
    for hook in tenant.hooks:
        place = hook.namespace, hooks.stem(hook.name)
        runs = [log for log in kept if log.ref.namespace == place[0] and hooks.stem(log.ref.owner) == place[1]]
        current = {ref.owner_uid for ref in hook.logs}
        if runs and not current and hook.outcome == "Succeeded":
            current = {runs[-1].ref.owner_uid}
        ends = {log.ref.owner_uid: at for at, log in enumerate(runs) if log.ref.owner_uid not in current}
        passed = max((at for at in ends.values() if runs[at].exit_code == 0), default=-1)
        earlier = {log.ref for log in runs[: passed + 1]}
        kept = [log for log in kept if log.ref not in earlier]
    return kept


def _hook_among(words: Sequence[str], tenant: Tenant) -> str:
    known = {name for hook in tenant.hooks for name in (hook.name, hooks.stem(hook.name), hook.phase.lower())}
    known |= {name for hook in tenant.hooks for ref in hook.logs for name in (ref.pod, ref.container)}
    return next((word for word in words if word.rpartition("/")[2] in known), "")


def _shown(asking: Asking, tenant: Tenant, choice: logs_view.Choice, as_a_file: bool) -> Document:
    try:
        text = _text(asking, choice.ref)
    except LogUnavailable as cause:
        if not (choice.saved and choice.saved.excerpt):
            raise UserError(f"The log of {logs_view.title(tenant, choice)} cannot be read: {cause}") from None
        document = logs_view.show(tenant, choice, choice.saved.excerpt)
        note = say(f"Only this excerpt can be shown now: {cause}", aside=True)
        return Document(document.gist, (*document.parts, note))
    document = logs_view.show(tenant, choice, text)
    if as_a_file and text and not document.attachment:
        return replace(document, attachment=Attachment(f"{choice.ref.pod}-{choice.ref.container}.log", text))
    return document


def _text(asking: Asking, ref: LogRef) -> str:
    try:
        saved = asking.archive.log_text(ref)
    except StoreUnavailable:
        saved = None
    return asking.sources.read_log(ref) if saved is None else saved


def _hook_text(asking: Asking, tenant: Tenant, hook: HookView, ref: LogRef | None) -> str | None:
    """A hook that passed has usually been deleted, and then only its saved log is left."""
    try:
        return _text(asking, ref or logs_view.choose(tenant, asking.archive.logs(), hook.name).ref)
    except (LogUnavailable, UserError):
        return None
