"""Prometheus metrics, worked out at each scrape from what is in memory.

No label names a tenant, and only a bounded number of sets have series of their own.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from bot.model.release import Release
from bot.model.report import Report, Severity, State, Verdict
from bot.notify.records import Incident, Phase, Topic
from bot.service.health.checks import readiness
from bot.service.health.components import Components
from bot.service.release_metrics import MOST_SETS, LastRelease

# Not `namespace`, which Prometheus gives to the scraped pod's.
_SET = ("kind", "set_namespace", "set")
_URGENCY = {state: rank for rank, state in enumerate(State)}

_Series = Iterable[tuple[Sequence[str], float]]


def registry(components: Components) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(_Bot(components))
    ProcessCollector(registry=collectors)
    return collectors


class _Bot(Collector):
    def __init__(self, components: Components) -> None:
        self._components = components

    def collect(self) -> Iterator[Metric]:
        components = self._components
        yield from _own_state(components)
        # Before the first report nothing is known, and zeros would say that nothing is wrong.
        if (report := components.loop.report) is not None:
            yield from _totals(report)
            yield from _sets(report)
        # A standby without the store does not hear of acks or recoveries, and would page for them.
        if components.notifier.leader or not components.repository.away:
            yield from _incidents([incident for incident in components.repository.incidents() if incident.open])
        yield from components.notifier.release_durations.totals()
        if components.notifier.leader:
            yield from _running_releases([release for release in components.repository.releases() if release.open])
            yield from _last_releases(components.notifier.release_durations.last())


def _own_state(components: Components) -> Iterator[Metric]:
    notifier = components.notifier
    yield _single("ready", "1 if /readyz passes.", not any(readiness(components).values()))
    yield _single("leader", "1 on the replica that posts.", notifier.leader)
    yield _single("slack_connected", "1 while the Socket Mode connection stands.", components.slack_connected())
    yield _single("store_up", "1 while the store answers.", not components.repository.away)
    yield _single("outbox_size", "Posts, edits and replies that wait to be sent.", notifier.outbox_size)
    yield _single("outbox_age_seconds", "How long the oldest of them has waited.", max(notifier.outbox_age, 0))
    yield _single("loop_idle_seconds", "Time since the diagnosis loop last turned.", components.loop.idle_for)
    spent = components.loop.diagnosis_seconds
    yield CounterMetricFamily("stepwatch_diagnosis_cpu_seconds", "The CPU time that diagnosis has taken.", spent)
    ages = (((cluster, str(kind)), age) for (cluster, kind), age in components.fleet.ages().items())
    yield _gauge("watch_age_seconds", "Time since a watch last heard from its cluster.", ("cluster", "kind"), ages)


def _totals(report: Report) -> Iterator[Metric]:
    states = Counter(rollout.state for rollout in report.rollouts)
    verdicts = Counter(tenant.verdict for tenant in report.tenants())
    spots = Counter((spot.cluster, str(spot.coverage)) for spot in report.blind_spots)
    yield _gauge("sets", "Watched sets by state.", ("state",), (((state,), states[state]) for state in State))
    yield _gauge("tenants", "Tenants by verdict.", ("verdict",), (((each,), verdicts[each]) for each in Verdict))
    yield _gauge("blind_spots", "Kinds that cannot be seen, per namespace.", ("cluster", "coverage"), spots.items())
    yield _single("sets_omitted", "Sets that have no series of their own.", max(len(report.rollouts) - MOST_SETS, 0))


def _sets(report: Report) -> Iterator[Metric]:
    state = _gauge("set_state", "1 for the state that a set is in.", (*_SET, "state"))
    step = _gauge("set_stuck_step", "The step at which a set is stalled, else 0.", _SET)
    blocked = _gauge("set_blocked_tenants", "Tenants that wait for the step that holds the set.", _SET)
    faults = _gauge("set_faults", "Findings that will not pass without help, by cause.", (*_SET, "cause"))
    tenants = _gauge("set_tenants", "A set's tenants by verdict.", (*_SET, "verdict"))
    for rollout in sorted(report.rollouts, key=lambda rollout: _URGENCY[rollout.state])[:MOST_SETS]:
        labels = _set_labels(rollout.key)
        state.add_metric((*labels, rollout.state), 1)
        step.add_metric(labels, (rollout.step or 0) if rollout.state is State.STALLED else 0)
        blocked.add_metric(labels, len(rollout.blocked))
        causes = Counter(finding.cause for finding in rollout.findings if finding.severity is Severity.FAULT)
        for cause, count in causes.items():
            faults.add_metric((*labels, cause), count)
        verdicts = Counter(tenant.verdict for tenant in rollout.tenants)
        for verdict in Verdict:
            tenants.add_metric((*labels, verdict), verdicts[verdict])
    yield from (state, step, blocked, faults, tenants)


def _incidents(incidents: Sequence[Incident]) -> Iterator[Metric]:
    topics = Counter(incident.topic for incident in incidents)
    yield _gauge("incidents", "Open incidents by topic.", ("topic",), (((each,), topics[each]) for each in Topic))
    alarms = {incident.rollout: incident for incident in incidents if incident.topic in (Topic.FAULT, Topic.DRIFT)}
    # Those that nobody has seen to come first, so that the limit never hides the last reason to page.
    shown = sorted(alarms.values(), key=lambda it: (bool(it.ack or it.mute), it.phase is Phase.MENDING))[:MOST_SETS]
    labels = (*_SET, "topic")
    opened = _gauge("incident_opened_timestamp_seconds", "When a set's open incident began.", labels)
    mending = _gauge("incident_mending", "1 if its failure is gone and recovery is not yet proven.", labels)
    acked = _gauge("incident_acked", "1 if someone has taken it.", labels)
    muted = _gauge("incident_muted", "1 if it is snoozed, or its set or all its tenants are muted.", labels)
    for incident in shown:
        values = (*_set_labels(incident.rollout), incident.topic)
        opened.add_metric(values, incident.opened)
        mending.add_metric(values, incident.phase is Phase.MENDING)
        acked.add_metric(values, incident.ack is not None)
        muted.add_metric(values, incident.mute is not None)
    yield from (opened, mending, acked, muted)


def _running_releases(releases: Sequence[Release]) -> Iterator[Metric]:
    running = _gauge("release_running_seconds", "How long a set's running release has taken so far.", _SET)
    tenants = _gauge("release_tenants", "The tenants that a set's running release changes.", (*_SET, "state"))
    by_set = {release.rollout: release for release in releases}
    for release in sorted(by_set.values(), key=lambda release: release.began)[:MOST_SETS]:
        labels, serving = _set_labels(release.rollout), sum(tenant.serves for tenant in release.tenants)
        running.add_metric(labels, release.duration(time.time()))
        tenants.add_metric((*labels, "serving"), serving)
        tenants.add_metric((*labels, "pending"), len(release.tenants) - serving)
    yield from (running, tenants)


def _last_releases(releases: Mapping[str, LastRelease]) -> Iterator[Metric]:
    whole = _gauge("last_release_duration_seconds", "How long a set's last release took.", (*_SET, "outcome"))
    steps = _gauge("last_release_step_duration_seconds", "How long each of its steps took.", (*_SET, "step"))
    for key, last in releases.items():
        whole.add_metric((*_set_labels(key), last.outcome), last.seconds)
        for step, seconds in last.steps.items():
            steps.add_metric((*_set_labels(key), step), seconds)
    yield from (whole, steps)


def _set_labels(rollout_key: str) -> Sequence[str]:
    return rollout_key.split("/", 2)


def _single(name: str, meaning: str, value: float) -> Metric:
    return _gauge(name, meaning, (), [((), value)])


def _gauge(name: str, meaning: str, labels: Sequence[str], series: _Series = ()) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"stepwatch_{name}", meaning, labels=labels)
    for values, value in series:
        family.add_metric(values, value)
    return family
