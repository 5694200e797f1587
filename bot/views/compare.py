"""How a tenant's hook differs from the same hook where it passed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bot.diagnosis.argocd.operations import stem
from bot.errors import UserError
from bot.model.evidence import LogRef
from bot.model.names import name_list
from bot.model.report import HookView, Report, Tenant
from bot.model.revisions import short_revisions
from bot.model.workloads import Container, Template
from bot.text.excerpt import excerpt
from bot.views import hooks, phrases
from bot.views.document import Document, Part, Strong, Verbatim, say
from bot.views.findings import shape
from bot.views.names import rollout_of

_DIFFERENCES = 8
_VALUE = 120
_LOG_LINES = 2_000


@dataclass(frozen=True, slots=True)
class Pair:
    """A tenant's hook, and the same hook of a tenant for which it passed."""

    tenant: Tenant
    hook: HookView
    peer: Tenant
    peer_hook: HookView

    @property
    def log(self) -> LogRef | None:
        quoted = (f.log for f in self.tenant.findings if f.log and stem(f.log.owner) == stem(self.hook.name))
        return next(quoted, self.hook.logs[-1] if self.hook.logs else None)

    @property
    def peer_log(self) -> LogRef | None:
        container = self.log.container if self.log else ""
        return max(reversed(self.peer_hook.logs), key=lambda ref: ref.container == container, default=None)


def choose(report: Report, tenant: Tenant, preferred: Collection[str] = ()) -> Pair:
    """Pairs the failing hook with one that passed, preferably for the same revision and still in the cluster."""
    hook = hooks.most_relevant(tenant)
    if hook is None:
        raise UserError(f"The last sync of {tenant.name} ran no hook, so there is nothing to compare.")
    peers = hooks.passed_elsewhere(rollout_of(report, tenant), tenant, hook)
    if not peers:
        raise UserError(f"{hook.phase} hook {hook.title} is not known to have passed for another tenant.")
    peers = [pair for pair in peers if pair[0].key in preferred] or peers
    peer, theirs = max(peers, key=lambda p: (hooks.same_change(tenant, p[0]), bool(p[1].template), bool(p[1].logs)))
    return Pair(tenant, hook, peer, theirs)


def compare(pair: Pair, log: str | None = None, peer_log: str | None = None) -> Document:
    """`log` and `peer_log` are the redacted texts of `pair.log` and `pair.peer_log`; None where one was not read."""
    tenant, peer, hook = pair.tenant, pair.peer, pair.hook
    outcome = {"Failed": "failed", "Running": "is running", "Succeeded": "passed"}.get(hook.outcome, "has no result")
    retried = hook.outcome == "Running" and any(
        f.retry and f.definite and hooks.is_about(f, hook) for f in tenant.findings
    )
    outcome = "failed" if retried else outcome
    gist = f"{hook.phase} hook {hook.title} {outcome} for {tenant.name} and passed for {peer.name}"
    parts: list[Part] = [say(Strong(gist), ". Argo CD is running it again now." * retried)]
    if not hooks.same_change(tenant, peer):
        theirs, ours = short_revisions(peer.tried_revisions), short_revisions(tenant.tried_revisions)
        parts.append(say(f"⚠️ {peer.name} last synced {theirs or 'an unknown revision'}, not {ours or 'the same one'}."))
    if hook.template is None or pair.peer_hook.template is None:
        gone = tenant if hook.template is None else peer
        parts.append(say(f"The spec of {gone.name}'s hook cannot be seen, so the two specs cannot be compared."))
    else:
        parts += _specs(pair, hook.template, pair.peer_hook.template)
    return Document(gist, (*parts, *_logs(pair, log, peer_log)))


def _specs(pair: Pair, ours: Template, theirs: Template) -> list[Part]:
    unseen = say("Env values, and what Secrets, ConfigMaps and volumes hold, are never read.", aside=True)
    differences = list(_differences(ours, theirs))
    if not differences:
        return [say("No difference in image, command, mounts, memory limit or env names."), unseen]
    lines: list[str] = []
    for what, mine, other in differences[:_DIFFERENCES]:
        lines += what, f"  {pair.tenant.name}: {mine or '(none)'}", f"  {pair.peer.name}: {other or '(none)'}"
    if len(differences) > _DIFFERENCES:
        lines.append(f"… and {len(differences) - _DIFFERENCES} more")
    return [say("What differs:"), Verbatim("\n".join(lines)), unseen]


def _differences(ours: Template, theirs: Template) -> Iterator[tuple[str, str, str]]:
    volumes = ([f"{v.name}={v.image}" for v in template.image_volumes] for template in (ours, theirs))
    yield from _lists("image volumes", *volumes)
    if len(ours.containers) == len(theirs.containers) == 1:
        yield from _containers("", ours.containers[0], theirs.containers[0])
        return
    others = {container.name: container for container in theirs.containers}
    yield from _lists("containers", [container.name for container in ours.containers], list(others))
    for container in ours.containers:
        if container.name in others:
            yield from _containers(f"{container.name}: ", container, others[container.name])


def _containers(prefix: str, ours: Container, theirs: Container) -> Iterator[tuple[str, str, str]]:
    yield from _texts(f"{prefix}image", ours.image, theirs.image)
    yield from _texts(f"{prefix}command", ours.command, theirs.command)
    yield from _lists(f"{prefix}mounts", ours.mounts, theirs.mounts)
    yield from _lists(f"{prefix}env names", ours.env_names, theirs.env_names)
    yield from _texts(f"{prefix}memory limit", ours.memory_limit, theirs.memory_limit)


def _texts(what: str, ours: str, theirs: str) -> Iterator[tuple[str, str, str]]:
    """Long texts are shown from just before their first difference."""
    ours, theirs = " ".join(ours.split()), " ".join(theirs.split())
    if ours == theirs:
        return
    common = next(
        (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), min(len(ours), len(theirs))
    )
    start = max(0, common - _VALUE // 4) if max(len(ours), len(theirs)) > _VALUE else 0
    mine, other = (phrases.shorten(f"{'…' if start else ''}{text[start:]}", _VALUE) for text in (ours, theirs))
    yield what, mine, other


def _lists(what: str, ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    mine, other = sorted(set(ours) - set(theirs)), sorted(set(theirs) - set(ours))
    if mine or other:
        yield f"{what} that only one has", name_list(mine), name_list(other)


def _logs(pair: Pair, log: str | None, peer_log: str | None) -> list[Part]:
    if log is None or peer_log is None:
        unread = pair.tenant if log is None else pair.peer
        return [say(f"The log of {unread.name} was not read, so the logs are not compared.", aside=True)]
    parts: list[Part] = []
    sides = ((pair.tenant, log), (pair.peer, peer_log))
    for (tenant, text), (other, other_text) in (sides, sides[::-1]):
        known = {shape(line, other.name) for line in other_text.splitlines()[-_LOG_LINES:]}
        own = [line for line in text.splitlines()[-_LOG_LINES:] if shape(line, tenant.name) not in known]
        if shown := excerpt("\n".join(own)):
            parts += say(f"Only in the log of {tenant.name}:"), Verbatim(shown)
    return parts or [say("The logs end alike, apart from numbers and the tenants' names.")]
