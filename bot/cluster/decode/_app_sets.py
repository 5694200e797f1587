"""ApplicationSets."""

from bot.cluster.decode._wire import Object, Pool, Time, Wire, WireCondition, identity, pooled, seconds
from bot.model.argocd import (
    AppSet,
    Entry,
    Expression,
    Step,
)


class _Expression(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class _Step(Wire, frozen=True):
    match_expressions: tuple[_Expression, ...] = ()
    max_update: int | str | None = None


class _RollingSync(Wire, frozen=True):
    steps: tuple[_Step, ...] = ()


class _SetStrategy(Wire, frozen=True):
    type: str = ""
    rolling_sync: _RollingSync = _RollingSync()


class _SetPolicy(Wire, frozen=True):
    applications_sync: str = ""


class _SetSpec(Wire, frozen=True):
    strategy: _SetStrategy = _SetStrategy()
    sync_policy: _SetPolicy = _SetPolicy()


class _Entry(Wire, frozen=True):
    application: str = ""
    status: str = ""
    message: str = ""
    last_transition_time: Time = None
    target_revisions: tuple[str, ...] = ()


class _SetStatus(Wire, frozen=True):
    application_status: tuple[_Entry, ...] = ()
    conditions: tuple[WireCondition, ...] = ()


class SetObject(Object, frozen=True):
    spec: _SetSpec = _SetSpec()
    status: _SetStatus = _SetStatus()


def app_set(read: SetObject, pool: Pool) -> AppSet:
    strategy = read.spec.strategy
    steps = strategy.rolling_sync.steps if strategy.type == "RollingSync" else ()
    return AppSet(
        **identity(read.metadata),
        labels=pool.labels(read.metadata.labels),
        annotations=pool.own_annotations(read.metadata),
        steps=tuple(_step(step) for step in steps),
        applications_sync=read.spec.sync_policy.applications_sync,
        entries={
            pooled(e.application): Entry(
                pooled(e.status), pool.text(e.message), seconds(e.last_transition_time), pool.share(e.target_revisions)
            )
            for e in read.status.application_status
            if e.application
        },
        conditions=pool.conditions(read.status.conditions),
    )


def _step(step: _Step) -> Step:
    expressions = (Expression(e.key, e.operator, frozenset(e.values)) for e in step.match_expressions)
    return Step(tuple(expressions), step.max_update)
