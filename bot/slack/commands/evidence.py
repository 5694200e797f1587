"""Answers that read from a cluster or the store: logs, events, a comparison of hooks, and the saved snapshot."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace

from bot.diagnosis.argocd.operations import stem
from bot.errors import LogUnavailable, UserError
from bot.model.evidence import Log, LogRef
from bot.model.report import HookView, Tenant
from bot.notify.records import Incident
from bot.slack.commands.context import CommandContext
from bot.slack.commands.responder import BinaryAttachment
from bot.store.base import StoreUnavailable
from bot.views import compare as compare_view
from bot.views import events as events_view
from bot.views import logs as logs_view
from bot.views import phrases
from bot.views.document import Attachment, Button, Buttons, Code, Document, Moment, Strong, say

_AS_A_FILE = ("full", "file", "whole")
_ATTEMPT = ("attempt", "try")
_ATTEMPTS = {"first": 1, "second": 2, "third": 3, "previous": -2, "earlier": -2}


def logs(context: CommandContext) -> Document:
    as_a_file = context.has(*_AS_A_FILE)
    context, attempt = _take_attempt(context.without(*_AS_A_FILE))
    if incident := _past_incident(context):
        return _quoted_log(context, incident, attempt, as_a_file)
    tenant, hook = _tenant_and_hook(context)
    choice = logs_view.choose(tenant, _of_this_change(tenant, _saved(context, tenant)), hook, attempt)
    return _shown(context, tenant, choice, as_a_file)


def events(context: CommandContext) -> Document:
    tenant = context.tenant()
    try:
        found = context.visible.events_of(tenant, context.repository.logs(), context.sources.read_events)
    except LogUnavailable as cause:
        raise UserError(f"The events of {tenant.name} cannot be read: {cause}") from None
    return events_view.events(tenant, found, context.now)


def compare(context: CommandContext) -> Document:
    named = [word for word in context.question.words if word in context.visible.names]
    # In "why did it work for acme but not globex", the one to explain is not the one named first.
    peers = [t for t in context.visible.tenants.values() if not t.findings and {t.name.lower(), t.app} & set(named)]
    if context.question.sentence or len(named) > 1:
        context = context.without(*(name for peer in peers for name in (peer.name.lower(), peer.app)))
    pair = compare_view.choose(context.report, context.tenant(), {peer.key for peer in peers})
    ours = _hook_text(context, pair.tenant, pair.hook, pair.log)
    return compare_view.compare(pair, ours, _hook_text(context, pair.peer, pair.peer_hook, pair.peer_log))


def snapshot(context: CommandContext) -> Document:
    incident = context.incidents(closed_too=True)[0]
    files = context.repository.snapshot(incident.id)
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


def _take_attempt(context: CommandContext) -> tuple[CommandContext, int | None]:
    words = context.question.words
    for word, following in zip(words, (*words[1:], ""), strict=False):
        if word in _ATTEMPTS and word not in context.visible.names:
            return context.without(word, *_ATTEMPT), _ATTEMPTS[word]
        if word in _ATTEMPT and following.isdecimal() and len(following) < 9:
            at = words.index(word)
            question = replace(context.question, words=words[:at] + words[at + 2 :])
            return replace(context, question=question), int(following)
    if "attempt" in words and not context.question.sentence:
        raise UserError("Say which attempt, from 1: logs tenant-b attempt 2")
    return context.without(*_ATTEMPT), None


def _past_incident(context: CommandContext) -> Incident | None:
    """A closed incident is answered from its own logs, because the hook's newest log is that of the fix."""
    if incident := context.incident_by_id():
        return incident
    if context.name() or any(incident.open for incident in context.thread):
        return None
    return next((incident for incident in context.thread if incident.logs), None)


def _quoted_log(context: CommandContext, incident: Incident, attempt: int | None, as_a_file: bool) -> Document:
    count = len(incident.logs)
    number = count if attempt is None else attempt if attempt >= 0 else count + 1 + attempt
    if not 1 <= number <= count:
        raise UserError(f"Incident {incident.id} has {phrases.counted(count, 'log')} that can be shown here.")
    ref = incident.logs[number - 1]
    saved = next((log for log in context.repository.logs() if log.ref == ref), None)
    choice = logs_view.Choice(ref, f"{ref.owner or ref.pod} in {ref.namespace}", ref.container, number, count, saved)
    # The tenant may be gone by now, and the view needs only its names.
    tenant = Tenant(incident.id, "", f"Incident {incident.id}", incident.rollout)
    document = _shown(context, tenant, choice, as_a_file)
    steps = (("Earlier attempt", number - 1), ("Later attempt", number + 1))
    buttons = tuple(Button(label, f"logs {incident.id} attempt {n}") for label, n in steps if 1 <= n <= count)
    parts = (part for part in document.parts if not isinstance(part, Buttons))
    return replace(document, parts=(*parts, Buttons(buttons)))


def _tenant_and_hook(context: CommandContext) -> tuple[Tenant, str]:
    words = context.question.words
    tenant = context.at_fault(context.thread)
    if tenant and context.visible.names.isdisjoint(words) and (hook := _hook_among(words, tenant)):
        return tenant, hook
    tenant, name = context.tenant(), context.name()
    others = list(words)
    if name:
        others.remove(name)
    return tenant, _hook_among(others, tenant) if context.question.sentence else next(iter(others), "")


def _saved(context: CommandContext, tenant: Tenant) -> list[Log]:
    return context.visible.logs_of(tenant, context.repository.logs())


def _of_this_change(tenant: Tenant, kept: list[Log]) -> list[Log]:
    """Without a hook's runs up to its last pass in an earlier sync, which would count as attempts at this one."""
    for hook in tenant.hooks:
        place = hook.namespace, stem(hook.name)
        runs = [log for log in kept if log.ref.namespace == place[0] and stem(log.ref.owner) == place[1]]
        current = {ref.owner_uid for ref in hook.logs}
        if runs and not current and hook.outcome == "Succeeded":
            current = {runs[-1].ref.owner_uid}
        ends = {log.ref.owner_uid: at for at, log in enumerate(runs) if log.ref.owner_uid not in current}
        passed = max((at for at in ends.values() if runs[at].exit_code == 0), default=-1)
        earlier = {log.ref for log in runs[: passed + 1]}
        kept = [log for log in kept if log.ref not in earlier]
    return kept


def _hook_among(words: Sequence[str], tenant: Tenant) -> str:
    known = {name for hook in tenant.hooks for name in (hook.name, stem(hook.name), hook.phase.lower())}
    known |= {name for hook in tenant.hooks for ref in hook.logs for name in (ref.pod, ref.container)}
    return next((word for word in words if word.rpartition("/")[2] in known), "")


def _shown(context: CommandContext, tenant: Tenant, choice: logs_view.Choice, as_a_file: bool) -> Document:
    try:
        text = _text(context, choice.ref)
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


def _text(context: CommandContext, ref: LogRef) -> str:
    try:
        saved = context.repository.log_text(ref)
    except StoreUnavailable:
        saved = None
    return context.sources.read_log(ref) if saved is None else saved


def _hook_text(context: CommandContext, tenant: Tenant, hook: HookView, ref: LogRef | None) -> str | None:
    """A hook that passed has usually been deleted, and then only its saved log is left."""
    try:
        return _text(context, ref or logs_view.choose(tenant, _saved(context, tenant), hook.name).ref)
    except (LogUnavailable, UserError):
        return None
