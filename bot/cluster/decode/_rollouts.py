"""Argo Rollouts and their AnalysisRuns."""

from msgspec import field

from bot.cluster.decode._wire import Named, Object, Pool, Time, Wire, identity, pooled, seconds, whole
from bot.cluster.decode._workloads import Spec, Status, workload
from bot.model.base import Kind
from bot.model.workloads import ROLLOUT_HASH, AnalysisRun, Metric, Pause, RolloutState, Workload


class _StepPause(Wire, frozen=True):
    duration: int | str = ""


class _CanaryStep(Wire, frozen=True):
    pause: _StepPause = _StepPause()


class _Canary(Wire, frozen=True):
    steps: tuple[_CanaryStep, ...] = ()
    traffic_routing: Named | None = None


class _BlueGreen(Wire, frozen=True):
    active_service: str = ""
    preview_service: str = ""
    auto_promotion_enabled: bool = True
    auto_promotion_seconds: int | str = 0


class _RolloutStrategy(Wire, frozen=True):
    canary: _Canary = _Canary()
    blue_green: _BlueGreen | None = None


class _WorkloadRef(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class _RolloutSpec(Spec, frozen=True):
    strategy: _RolloutStrategy = _RolloutStrategy()
    workload_ref: _WorkloadRef = _WorkloadRef()


class _Pause(Wire, frozen=True):
    reason: str = ""
    start_time: Time = None


class _Weight(Wire, frozen=True):
    weight: int = 0


class _Weights(Wire, frozen=True):
    canary: _Weight = _Weight()


class _CanaryStatus(Wire, frozen=True):
    stable_rs: str = field(default="", name="stableRS")
    weights: _Weights | None = None
    current_experiment: str = ""
    current_step_analysis_run_status: Named = Named()
    current_background_analysis_run_status: Named = Named()


class _BlueGreenStatus(Wire, frozen=True):
    active_selector: str = ""
    pre_promotion_analysis_run_status: Named = Named()
    post_promotion_analysis_run_status: Named = Named()


class _RolloutStatus(Status, frozen=True):
    phase: str = ""
    message: str = ""
    observed_generation: str = ""
    workload_observed_generation: str = ""
    current_pod_hash: str = ""
    stable_rs: str = field(default="", name="stableRS")
    abort: bool = False
    controller_pause: bool = False
    pause_conditions: tuple[_Pause, ...] = ()
    current_step_index: int | None = None
    canary: _CanaryStatus = _CanaryStatus()
    blue_green: _BlueGreenStatus = _BlueGreenStatus()


class RolloutObject(Object, frozen=True):
    spec: _RolloutSpec = field(default_factory=_RolloutSpec)
    status: _RolloutStatus = _RolloutStatus()


def rollout(read: RolloutObject, pool: Pool) -> Workload:
    spec, status = read.spec, read.status
    blue_green = spec.strategy.blue_green or _BlueGreen()
    analysis_runs = (
        status.canary.current_step_analysis_run_status,
        status.canary.current_background_analysis_run_status,
        status.blue_green.pre_promotion_analysis_run_status,
        status.blue_green.post_promotion_analysis_run_status,
    )
    state = RolloutState(
        phase=pooled(status.phase),
        message=pool.text(status.message),
        observed_generation=status.observed_generation,
        workload_generation=read.metadata.annotations.get("rollout.argoproj.io/workload-generation", ""),
        workload_observed_generation=status.workload_observed_generation,
        workload_ref_kind=pooled(spec.workload_ref.kind),
        workload_ref_name=pooled(spec.workload_ref.name),
        stable_hash=pooled(status.stable_rs or status.canary.stable_rs),
        aborted=status.abort,
        controller_pause=status.controller_pause,
        pauses=tuple(Pause(pooled(p.reason), seconds(p.start_time)) for p in status.pause_conditions),
        step_index=status.current_step_index,
        step_count=len(spec.strategy.canary.steps),
        pause_duration=_pause_duration(spec.strategy, status.current_step_index),
        traffic_routing=spec.strategy.canary.traffic_routing is not None,
        canary_weight=status.canary.weights.canary.weight if status.canary.weights else None,
        active_service=pooled(blue_green.active_service),
        preview_service=pooled(blue_green.preview_service),
        active_hash=pooled(status.blue_green.active_selector),
        analysis_runs=tuple(run.name for run in analysis_runs if run.name),
        experiment=status.canary.current_experiment,
    )
    return workload(
        read.metadata,
        spec,
        status,
        pool,
        kind=Kind.ROLLOUT,
        observed_generation=whole(status.observed_generation),
        strategy="blueGreen" if spec.strategy.blue_green else "canary",
        revision=pooled(status.current_pod_hash),
        rollout=state,
    )


def _pause_duration(strategy: _RolloutStrategy, index: int | None) -> str:
    if blue_green := strategy.blue_green:
        # autoPromotionSeconds is ignored while automatic promotion is off.
        return str(blue_green.auto_promotion_seconds or "") if blue_green.auto_promotion_enabled else ""
    steps = strategy.canary.steps
    return str(steps[index].pause.duration) if index is not None and 0 <= index < len(steps) else ""


class _MetricSpec(Wire, frozen=True):
    name: str = ""
    success_condition: str = ""
    failure_condition: str = ""
    count: int | str = ""
    interval: str = ""
    initial_delay: str = ""


class _RunSpec(Wire, frozen=True):
    metrics: tuple[_MetricSpec, ...] = ()


class _Measurement(Wire, frozen=True):
    phase: str = ""
    message: str = ""
    value: str = ""


class _MetricResult(Wire, frozen=True):
    name: str = ""
    phase: str = ""
    message: str = ""
    dry_run: bool = False
    measurements: tuple[_Measurement, ...] = ()


class _RunStatus(Wire, frozen=True):
    phase: str = ""
    message: str = ""
    metric_results: tuple[_MetricResult, ...] = ()


class AnalysisRunObject(Object, frozen=True):
    spec: _RunSpec = _RunSpec()
    status: _RunStatus = _RunStatus()


def analysis_run(read: AnalysisRunObject, pool: Pool) -> AnalysisRun:
    specs = {metric.name: metric for metric in read.spec.metrics}
    # A metric has no result until its initial delay has passed.
    unmeasured = specs.keys() - {result.name for result in read.status.metric_results}
    results = (*read.status.metric_results, *(_MetricResult(name) for name in sorted(unmeasured)))
    return AnalysisRun(
        **identity(read.metadata),
        pod_hash=pooled(read.metadata.labels.get(ROLLOUT_HASH, "")),
        phase=pooled(read.status.phase),
        message=pool.text(read.status.message),
        metrics=tuple(_metric(m, specs.get(m.name, _MetricSpec()), pool) for m in results),
    )


def _metric(result: _MetricResult, spec: _MetricSpec, pool: Pool) -> Metric:
    measurements = result.measurements or (_Measurement(),)
    telling = next((m for m in reversed(measurements) if m.phase != "Successful"), measurements[-1])
    conditions = {"successCondition": spec.success_condition, "failureCondition": spec.failure_condition}
    return Metric(
        name=pooled(result.name),
        phase=pooled(result.phase),
        message=pool.text(result.message or measurements[-1].message),
        value=pool.text(telling.value),
        condition=pool.text(", ".join(f"{name} {text}" for name, text in conditions.items() if text)),
        dry_run=result.dry_run,
        count=pooled(str(spec.count)),
        interval=pooled(spec.interval),
        initial_delay=pooled(spec.initial_delay),
    )
