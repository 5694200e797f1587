"""Keeps every released module and class importable by its old path. Never reuse an old path for other contents."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType

MODULES = {
    "bot.cluster.access": "bot.cluster.client",
    "bot.cluster.access.api": "bot.cluster.client.api",
    "bot.cluster.access.http": "bot.cluster.client.http",
    "bot.cluster.access.kubeconfig": "bot.cluster.client.kubeconfig",
    "bot.cluster.access.plugins": "bot.cluster.client.plugins",
    "bot.cluster.access.pools": "bot.cluster.client.pools",
    "bot.cluster.access.problems": "bot.cluster.client.problems",
    "bot.cluster.checks": "bot.doctor.clusters",
    "bot.cluster.decode._argocd": "bot.cluster.decode._apps",
    "bot.cluster.decode._mending": "bot.cluster.decode._lenient",
    "bot.cluster.fleet.argocd": "bot.cluster.fleet.fetch.argocd",
    "bot.cluster.fleet.evidence": "bot.cluster.fleet.fetch.sources",
    "bot.cluster.fleet.feed": "bot.cluster.fleet.watch.watcher",
    "bot.cluster.fleet.fetcher": "bot.cluster.fleet.fetch.fetcher",
    "bot.cluster.fleet.lane": "bot.cluster.fleet.fetch.pool",
    "bot.cluster.fleet.limits": "bot.cluster.fleet.watch.limits",
    "bot.cluster.fleet.listing": "bot.cluster.fleet.watch.listing",
    "bot.cluster.fleet.probe": "bot.cluster.fleet.fetch.probe",
    "bot.cluster.fleet.reader": "bot.cluster.fleet.fetch.reader",
    "bot.cluster.fleet.retention": "bot.cluster.fleet.fetch.retention",
    "bot.cluster.fleet.roster": "bot.cluster.fleet.watch.argocd_objects",
    "bot.cluster.fleet.tenancy": "bot.cluster.fleet.watch.namespaces",
    "bot.diagnosis.answers": "bot.diagnosis.rules.version_mismatch",
    "bot.diagnosis.argo_rollouts": "bot.diagnosis.rules.argo_rollouts",
    "bot.diagnosis.attempts": "bot.diagnosis.rules.retries",
    "bot.diagnosis.case": "bot.diagnosis.context",
    "bot.diagnosis.clock": "bot.diagnosis.tenant.stall_clock",
    "bot.diagnosis.compare_links": "bot.diagnosis.argocd.compare_links",
    "bot.diagnosis.deployed": "bot.diagnosis.tenant.workload_rules",
    "bot.diagnosis.holdings": "bot.diagnosis.tenant.inventory",
    "bot.diagnosis.hooks": "bot.diagnosis.rules.hooks",
    "bot.diagnosis.images": "bot.diagnosis.kubernetes.images",
    "bot.diagnosis.jobs": "bot.diagnosis.rules.jobs",
    "bot.diagnosis.judge": "bot.diagnosis.engine",
    "bot.diagnosis.neighbours": "bot.diagnosis.affected_apps",
    "bot.diagnosis.operations": "bot.diagnosis.argocd.operations",
    "bot.diagnosis.ownership": "bot.diagnosis.kubernetes.owners",
    "bot.diagnosis.pods": "bot.diagnosis.rules.pods",
    "bot.diagnosis.profiles": "bot.diagnosis.tenant.summary",
    "bot.diagnosis.quotes": "bot.diagnosis.evidence",
    "bot.diagnosis.rollout_status": "bot.diagnosis.kubernetes.rollout_status",
    "bot.diagnosis.silence": "bot.diagnosis.rules.no_progress",
    "bot.diagnosis.standalone": "bot.diagnosis.single_workload",
    "bot.diagnosis.steps": "bot.diagnosis.argocd.steps",
    "bot.diagnosis.syncs": "bot.diagnosis.rules.syncs",
    "bot.diagnosis.tenants": "bot.diagnosis.tenant.assess",
    "bot.diagnosis.turns": "bot.diagnosis.rules.sync_order",
    "bot.diagnosis.versions": "bot.diagnosis.kubernetes.serving",
    "bot.diagnosis.windows": "bot.diagnosis.argocd.windows",
    "bot.diagnosis.workloads": "bot.diagnosis.rules.workloads",
    "bot.incidents": "bot.notify",
    "bot.incidents.alert": "bot.notify.cards.alert",
    "bot.incidents.blindness": "bot.notify.incidents.visibility",
    "bot.incidents.channels": "bot.notify.channel_rules",
    "bot.incidents.digest": "bot.notify.cards.digest",
    "bot.incidents.draft": "bot.notify.pending_changes",
    "bot.incidents.drift": "bot.notify.incidents.drift",
    "bot.incidents.engine": "bot.notify.engine",
    "bot.incidents.faults": "bot.notify.incidents.faults",
    "bot.incidents.history": "bot.notify.releases.version_history",
    "bot.incidents.ledger": "bot.notify.state",
    "bot.incidents.listings": "bot.notify.cards.listings",
    "bot.incidents.messages": "bot.notify.cards.render",
    "bot.incidents.notices": "bot.notify.incidents.notices",
    "bot.incidents.options": "bot.notify.options",
    "bot.incidents.overview": "bot.notify.cards.group",
    "bot.incidents.placement": "bot.notify.dispatch.grouping",
    "bot.incidents.recall": "bot.notify.dispatch.restore",
    "bot.incidents.records": "bot.notify.records",
    "bot.incidents.recovery": "bot.notify.incidents.recovery",
    "bot.incidents.reminders": "bot.notify.dispatch.reminders",
    "bot.incidents.replies": "bot.notify.cards.replies",
    "bot.incidents.routing": "bot.notify.routing",
    "bot.incidents.silences": "bot.notify.dispatch.mutes",
    "bot.incidents.situation": "bot.notify.incidents.situation",
    "bot.incidents.threads": "bot.notify.dispatch.threads",
    "bot.incidents.wording": "bot.notify.wording",
    "bot.runtime": "bot.service",
    "bot.runtime.allocator": "bot.service.allocator",
    "bot.runtime.desk": "bot.service.notifier",
    "bot.runtime.desk_books": "bot.store.state_writer",
    "bot.runtime.desk_lag": "bot.service.failover_guard",
    "bot.runtime.desk_printer": "bot.slack.delivery.dry_run",
    "bot.runtime.doctor": "bot.doctor.run",
    "bot.runtime.doctor_slack": "bot.doctor.slack",
    "bot.runtime.heartbeat": "bot.service.health.heartbeat",
    "bot.runtime.inquiry": "bot.cli.reports",
    "bot.runtime.logging": "bot.service.logging",
    "bot.runtime.loop": "bot.service.loop",
    "bot.runtime.metrics": "bot.service.health.metrics",
    "bot.runtime.probes": "bot.service.health.server",
    "bot.runtime.probes_checks": "bot.service.health.checks",
    "bot.runtime.reception": "bot.slack.startup",
    "bot.runtime.schedule": "bot.service.scheduler",
    "bot.runtime.vitals": "bot.service.health.components",
    "bot.settings.judging": "bot.settings.diagnosis",
    "bot.slack._literal": "bot.slack.blocks._escaping",
    "bot.slack._tables": "bot.slack.blocks._tables",
    "bot.slack.access": "bot.slack.commands.access",
    "bot.slack.answers": "bot.slack.commands",
    "bot.slack.answers.asking": "bot.slack.commands.context",
    "bot.slack.answers.evidence": "bot.slack.commands.evidence",
    "bot.slack.answers.guide": "bot.slack.commands.help",
    "bot.slack.answers.quieting": "bot.slack.commands.mutes",
    "bot.slack.answers.standing": "bot.slack.commands.status",
    "bot.slack.conversation": "bot.slack.commands.router",
    "bot.slack.delivery.calls": "bot.slack.delivery.api",
    "bot.slack.delivery.courier": "bot.slack.delivery.worker",
    "bot.slack.delivery.labels": "bot.slack.delivery.metadata",
    "bot.slack.delivery.sending": "bot.slack.delivery.sender",
    "bot.slack.delivery.strays": "bot.slack.delivery.duplicates",
    "bot.slack.delivery.upkeep": "bot.slack.delivery.read_back",
    "bot.slack.parsing": "bot.slack.commands.parsing",
    "bot.slack.request": "bot.slack.commands.request",
    "bot.slack.responder": "bot.slack.commands.responder",
    "bot.store.archive": "bot.store.repository",
    "bot.store.cabinet": "bot.store.blobs",
    "bot.store.lease": "bot.store.replication.lease",
    "bot.store.mirror": "bot.store.replication.cache",
    "bot.store.redis": "bot.store.backends.redis",
    "bot.store.replica": "bot.store.replication.replica",
    "bot.store.shelves": "bot.store.keys",
    "bot.store.sqlite": "bot.store.backends.sqlite",
    "bot.text._signs": "bot.text._keywords",
}

# Classes that were renamed, or that went elsewhere than the rest of their module.
NAMES = {
    "bot.cli.gate.Decision": "bot.cli.gate.GateResult",
    "bot.cluster.access.http.Reply": "bot.cluster.client.http.HttpReply",
    "bot.cluster.decode._argocd.ProjectObject": "bot.cluster.decode._projects.ProjectObject",
    "bot.cluster.decode._argocd.SetObject": "bot.cluster.decode._app_sets.SetObject",
    "bot.cluster.fleet.evidence.Evidence": "bot.cluster.fleet.fetch.sources.EvidenceReader",
    "bot.cluster.fleet.feed.Feed": "bot.cluster.fleet.watch.watcher.Watcher",
    "bot.cluster.fleet.feed.Wiring": "bot.cluster.fleet.watch.watcher.WatchContext",
    "bot.cluster.fleet.lane.Lane": "bot.cluster.fleet.fetch.pool.PriorityPool",
    "bot.cluster.fleet.limits.Outgrown": "bot.cluster.fleet.watch.limits.LimitExceeded",
    "bot.cluster.fleet.limits.Tally": "bot.cluster.fleet.watch.limits.ObjectCounter",
    "bot.cluster.fleet.roster.Roster": "bot.cluster.fleet.watch.argocd_objects.ArgoCDObjects",
    "bot.cluster.fleet.tenancy.Tenancy": "bot.cluster.fleet.watch.namespaces.TenantNamespaces",
    "bot.cluster.kinds.Resource": "bot.cluster.kinds.ApiResource",
    "bot.cluster.source.Source": "bot.cluster.source.ClusterSource",
    "bot.diagnosis.annotations.Choices": "bot.diagnosis.annotations.Overrides",
    "bot.diagnosis.attempts.Attempts": "bot.diagnosis.rules.retries.Retries",
    "bot.diagnosis.case.Case": "bot.diagnosis.context.RuleContext",
    "bot.diagnosis.holdings.Holdings": "bot.diagnosis.tenant.inventory.Inventory",
    "bot.diagnosis.jobs.Work": "bot.diagnosis.rules.jobs.JobRun",
    "bot.diagnosis.judge.Judge": "bot.diagnosis.engine.Diagnoser",
    "bot.diagnosis.judge.Judgement": "bot.diagnosis.engine.DiagnosisResult",
    "bot.diagnosis.memory.Clock": "bot.diagnosis.memory.StallClock",
    "bot.diagnosis.memory.Memory": "bot.diagnosis.memory.AppState",
    "bot.diagnosis.neighbours.Neighbours": "bot.diagnosis.affected_apps.AffectedApps",
    "bot.diagnosis.ownership.Families": "bot.diagnosis.kubernetes.owners.OwnerIndexes",
    "bot.diagnosis.ownership.Family": "bot.diagnosis.kubernetes.owners.OwnerIndex",
    "bot.diagnosis.pods.Trouble": "bot.diagnosis.rules.pod_start.PodProblem",
    "bot.diagnosis.steps.Seat": "bot.diagnosis.argocd.steps.StepPosition",
    "bot.diagnosis.steps.Turn": "bot.diagnosis.argocd.steps.StepStatus",
    "bot.diagnosis.versions.Served": "bot.diagnosis.kubernetes.serving.WorkloadPods",
    "bot.incidents.draft.Draft": "bot.notify.pending_changes.PendingChanges",
    "bot.incidents.ledger.Ledger": "bot.notify.state.NotifyState",
    "bot.incidents.records.Audience": "bot.notify.records.Recipients",
    "bot.incidents.records.Happening": "bot.notify.records.TimelineKind",
    "bot.incidents.records.Intent": "bot.notify.records.OutboxEntry",
    "bot.incidents.records.News": "bot.notify.records.TimelineEntry",
    "bot.incidents.records.Scope": "bot.notify.records.MuteScope",
    "bot.incidents.records.Served": "bot.notify.records.VersionPeriod",
    "bot.incidents.records.Trouble": "bot.notify.records.CauseGroup",
    "bot.model.evidence.Answer": "bot.model.evidence.ProbeResult",
    "bot.model.evidence.AnswerRef": "bot.model.evidence.ProbeRef",
    "bot.model.evidence.Want": "bot.model.evidence.FetchRequest",
    "bot.model.report.Sight": "bot.model.report.Visibility",
    "bot.model.world.Space": "bot.model.world.NamespaceObjects",
    "bot.runtime.desk.Desk": "bot.service.notifier.Notifier",
    "bot.runtime.desk_books.Books": "bot.store.state_writer.StateWriter",
    "bot.runtime.desk_lag.Lag": "bot.service.failover_guard.FailoverGuard",
    "bot.runtime.desk_printer.Printer": "bot.slack.delivery.dry_run.DryRunSender",
    "bot.runtime.reception.Reception": "bot.slack.startup.ListenerStarter",
    "bot.runtime.schedule.Timetable": "bot.service.scheduler.Scheduler",
    "bot.runtime.vitals.Vitals": "bot.service.health.components.Components",
    "bot.settings.fields.Access": "bot.settings.fields.AccessSettings",
    "bot.settings.fields.Operation": "bot.settings.fields.ServerSettings",
    "bot.settings.judging.Judging": "bot.settings.diagnosis.DiagnosisSettings",
    "bot.slack.access.Audience": "bot.slack.commands.access.Permissions",
    "bot.slack.answers.asking.Asking": "bot.slack.commands.context.CommandContext",
    "bot.slack.client.RateLimited": "bot.slack.errors.RateLimited",
    "bot.slack.client.Refused": "bot.slack.errors.Refused",
    "bot.slack.client.SlackFailure": "bot.slack.errors.SlackFailure",
    "bot.slack.client.TimedOut": "bot.slack.errors.TimedOut",
    "bot.slack.client.Unanswered": "bot.slack.errors.Unanswered",
    "bot.slack.conversation.Answer": "bot.slack.commands.router.Reply",
    "bot.slack.conversation.Conversation": "bot.slack.commands.router.Router",
    "bot.slack.delivery.calls.Calls": "bot.slack.delivery.api.SlackApi",
    "bot.slack.delivery.courier.Courier": "bot.slack.delivery.worker.OutboxWorker",
    "bot.slack.delivery.courier.Later": "bot.slack.delivery.worker.RetryLater",
    "bot.slack.delivery.labels.Label": "bot.slack.delivery.metadata.MessageMetadata",
    "bot.slack.delivery.sending.Sending": "bot.slack.delivery.sender.SlackSender",
    "bot.slack.delivery.strays.Strays": "bot.slack.delivery.duplicates.Duplicates",
    "bot.slack.delivery.upkeep.Upkeep": "bot.slack.delivery.read_back.ReadBack",
    "bot.slack.request.Way": "bot.slack.commands.request.Trigger",
    "bot.store.archive.Archive": "bot.store.repository.Repository",
    "bot.store.cabinet.Cabinet": "bot.store.blobs.BlobStore",
    "bot.store.cabinet.Card": "bot.store.blobs.BlobInfo",
    "bot.store.cabinet.Drawer": "bot.store.blobs.Bucket",
    "bot.store.cabinet.Worth": "bot.store.blobs.Priority",
    "bot.store.lease.Role": "bot.store.replication.lease.ReplicaRole",
    "bot.store.mirror.Mirror": "bot.store.replication.cache.WriteBehindCache",
    "bot.store.outbox.Deposed": "bot.store.outbox.LeaseLost",
    "bot.store.outbox.Parcel": "bot.store.outbox.Outgoing",
    "bot.store.shelves.Shelf": "bot.store.keys.Collection",
    "bot.views.history.Served": "bot.views.history.ServedVersion",
    "bot.views.names.Customer": "bot.views.names.TenantApps",
    "bot.text._signs.Sign": "bot.text._keywords.Keyword",
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in MODULES:
            return ModuleSpec(name, _Loader(name, __file__), is_package=True)
        spec = PathFinder.find_spec(name, path) if name in _LOST_A_NAME else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if self.name not in MODULES:
            super().exec_module(module)
        vars(module)["__getattr__"] = partial(_look_up, self.name)


_LOST_A_NAME = {name.rpartition(".")[0] for name in NAMES}


def _look_up(module: str, name: str) -> object:
    path = f"{module}.{name}"
    if path in NAMES:
        return resolve_name(NAMES[path])
    if path in MODULES:
        return import_module(path)
    if module in MODULES:
        return getattr(import_module(MODULES[module]), name)
    raise AttributeError(f"module {module!r} has no attribute {name!r}")
