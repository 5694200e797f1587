"""Findings about apps that are Synced and Healthy, and yet do not serve what the release was meant to bring."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import finding, listed
from bot.diagnosis.kubernetes import images
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.diagnosis.rules import out_of_sync
from bot.model.argocd import App
from bot.model.causes import Cause
from bot.model.evidence import DesiredRef
from bot.model.names import short_digest
from bot.model.report import Finding, Progress, Severity, Tenant, WorkloadView

_NUMBERS = re.compile(r"v?([0-9]{1,18}(?:\.[0-9]{1,18})*)(?:$|[-+_])")


def old_digest(context: RuleContext, main: WorkloadPods) -> Finding | None:
    """A digest wins over the tag beside it, so a new tag with the digest of the one before deploys nothing new."""
    pinned = [image for image in images.references(main.workload.template) if "@" in image]
    if not pinned:
        return None
    replica_sets = sorted(
        context.owners(main.workload.namespace).replica_sets(main.workload), key=lambda r: -r.revision
    )
    for image in pinned:
        tag, digest = images.parse(image)[1:]
        earlier = [images.parse(old) for replica_set in replica_sets for old in replica_set.images]
        older = next((old.tag for old in earlier if old.digest == digest and _is_newer(tag, old.tag)), None)
        if older and tag == main.view.wanted_version:
            return _pinned(main.title, tag, digest, f"which it already ran as {older}")
    return None


def hidden_image(context: RuleContext, app: App, live: WorkloadPods) -> Finding | None:
    """Ignoring an image or overriding a manifest can be meant. So there must be a sign that Git wants another image."""
    if app.sync_status != "Synced" or not live.view.rolled_out or not _may_hide_image(app, live.view):
        return None
    workload, running = live.workload, live.view.wanted_version
    repositories = set(map(images.repository, images.references(workload.template)))
    signs = [(workload.labels.get(images.VERSION_LABEL, ""), "its version label says")]
    for task in app.operation.tasks if app.operation else ():
        ran = [image for image in task.images if task.hook_type and images.repository(image) in repositories]
        signs += [(images.parse(image).tag, f"the hook {task.ref.title} ran") for image in ran]
    desired = context.world.desired.get(app.key)
    if desired and desired.revisions == app.revisions:
        wanted = [w for w in desired.workloads if (w.kind, w.name) == (workload.kind, workload.name)]
        versions = [images.version_of(w.template, w.template_labels, None, w.name, "") for w in wanted]
        signs = [(version.name, "Git wants") for version in versions if version]
    elif context.policy.ask_argocd:
        context.keep_fresh(DesiredRef(app.namespace, app.name, app.revisions))
    newer = next(((version, source) for version, source in signs if _is_newer(version, running)), None)
    return _hidden(app, live.view, f"{newer[1]} {newer[0]}") if newer else None


def left_over(context: RuleContext, app: App, together: Sequence[WorkloadPods]) -> Iterator[Finding]:
    """After a rename without pruning, the old workload keeps its labels, and so its share of the traffic."""
    for live in together:
        if live.to_prune and live.serving and live.services and not together[0].to_prune:
            resources = [r for r in app.resources if r.requires_pruning and r.ref.title == live.title]
            why, advice, command = out_of_sync.prune_advice(context, app, resources)
            yield finding(
                Cause.OLD_WORKLOAD_SERVES,
                live.title,
                f"{why}. Service/{min(live.services)} still "
                f"sends traffic to its pods, which serve {listed(sorted({pod.version for pod in live.serving}))}.",
                advice,
                command=command,
                severity=Severity.NOTICE,
            )


def among_tenants(apps: Sequence[App], tenants: Sequence[Tenant]) -> Iterator[Finding]:
    """Where an app alone gives no sign, the other tenants of its set can."""
    odd_digests = _odd_digests(Counter(app.images for app in apps))
    suspects = {app.name: app for app in apps if app.ignored_images or _repeated(app) or (odd_digests and app.images)}
    if not suspects:
        return
    done = [t for t in tenants if t.progress is Progress.DONE and t.workloads]
    hiding = {t.app for t in done if t.app in suspects and _may_hide_image(suspects[t.app], t.workloads[0])}
    by_revisions: dict[tuple[str, ...], set[str]] = {}
    for tenant in done if hiding else ():
        if tenant.app not in hiding:
            by_revisions.setdefault(tenant.wanted_revisions, set()).add(tenant.workloads[0].wanted_version)
    for tenant in (t for t in done if t.app in suspects and not t.findings):
        main, others = tenant.workloads[0], by_revisions.get(tenant.wanted_revisions, set())
        found = None
        if tenant.app in hiding and len(others) == 1 and _is_newer(min(others), main.wanted_version):
            found = _hidden(suspects[tenant.app], main, f"the other tenants on this commit serve {min(others)}")
        for image in odd_digests.keys() & suspects[tenant.app].images:
            if (parsed := images.parse(image)).tag == main.wanted_version:
                found = _pinned(main.title, parsed.tag, parsed.digest, odd_digests[image])
        if found:
            yield replace(found, app=tenant.app, tenant=tenant.name)


def _odd_digests(counts: Counter[tuple[str, ...]]) -> dict[str, str]:
    """The pinned images that disagree with those of the other tenants, each with the reason."""
    by_tag: dict[str, Counter[str]] = {}
    for listed_images, count in counts.items():
        for image in listed_images:
            if "@" in image and images.parse(image).tag:
                by_tag.setdefault(image.partition("@")[0], Counter())[image] += count
    tags: dict[str, set[str]] = {}
    for parsed in (images.parse(image) for pins in by_tag.values() for image in pins):
        tags.setdefault(parsed.digest, set()).add(parsed.tag)
    odd = {}
    for pins in by_tag.values():
        for pin, count in pins.items():
            _, tag, digest = images.parse(pin)
            if older := [other for other in tags[digest] if _is_newer(tag, other)]:
                odd[pin] = f"which also runs as {min(older)}"
            elif count < max(pins.values()):
                odd[pin] = "while more tenants pin that tag to another"
    return odd


def _pinned(title: str, tag: str, digest: str, why: str) -> Finding:
    return finding(
        Cause.OLD_DIGEST,
        title,
        f"{title} names the tag {tag}, but pins the digest {short_digest(digest)}, {why}. The digest wins.",
        f"In Git, set the digest to that of {tag}, or remove it.",
        severity=Severity.NOTICE,
    )


def _hidden(app: App, view: WorkloadView, sign: str) -> Finding:
    opening = f"{view.title} still runs {view.wanted_version}, although {sign}."
    if not _is_ignored(app, view):
        return finding(
            Cause.DEFINED_TWICE,
            view.title,
            f"{opening} The app defines it more than once, and Argo CD applies only the last copy.",
            "Remove the stale copy from Git.",
            severity=Severity.NOTICE,
        )
    return finding(
        Cause.IMAGE_IGNORED,
        view.title,
        f"{opening} The app's ignoreDifferences covers its image, so Argo CD calls it Synced.",
        "Remove the image from ignoreDifferences, or let whatever sets the image update it.",
        severity=Severity.NOTICE,
    )


def _may_hide_image(app: App, view: WorkloadView) -> bool:
    named = (f"/{view.kind}/{namespace}/{view.name} appeared" for namespace in (view.namespace, ""))
    return _is_ignored(app, view) or any(name in said for name in named for said in _repeated(app))


def _repeated(app: App) -> list[str]:
    return [condition.message for condition in app.conditions if condition.type == "RepeatedResourceWarning"]


def _is_ignored(app: App, view: WorkloadView) -> bool:
    parts = (view.kind, view.namespace, view.name)
    return any(all(want in ("", has) for want, has in zip(ref[1:], parts, strict=True)) for ref in app.ignored_images)


def _is_newer(version: str, other: str) -> bool:
    """Compares numbers only. `1.1.0` is not newer than `1.1.0-rc1`, `1.1` or a commit, which may be one image."""
    new, old = _NUMBERS.match(version), _NUMBERS.match(other)
    if not (new and old):
        return False
    pairs = list(zip(map(int, new[1].split(".")), map(int, old[1].split(".")), strict=False))
    return [pair[0] for pair in pairs] > [pair[1] for pair in pairs]
