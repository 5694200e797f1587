"""Workloads, and the ReplicaSets, analyses and Services that go with them."""

from bot.cluster.encode._fields import Fields, compact, conditions, timestamp
from bot.cluster.encode._pods import template
from bot.model.base import SYNC_OPTIONS, Kind
from bot.model.workloads import (
    ROLLOUT_HASH,
    AnalysisRun,
    EndpointSlice,
    Metric,
    ReplicaSet,
    RolloutState,
    Service,
    Workload,
)


def _workload(record: Workload, annotations: dict[str, str], spec: Fields, status: Fields) -> Fields:
    annotations = annotations | {SYNC_OPTIONS: record.sync_options}
    counters = compact(
        replicas=record.total,
        updatedReplicas=record.updated,
        readyReplicas=record.ready,
        availableReplicas=record.available,
    )
    return {
        "metadata": compact(
            generation=record.generation,
            labels=record.labels,
            annotations=compact(**annotations),
            finalizers=record.finalizers,
        ),
        "spec": spec
        | compact(
            replicas=None if record.kind is Kind.DAEMON_SET else record.replicas,
            template=template(record.template, record.template_labels),
            paused=record.paused,
            minReadySeconds=record.min_ready_seconds,
            progressDeadlineSeconds=record.progress_deadline,
        ),
        "status": compact(observedGeneration=record.observed_generation, conditions=conditions(record.conditions))
        | ({} if record.kind is Kind.DAEMON_SET else counters)
        | status,
    }


def deployment(record: Workload) -> Fields:
    annotations = {"deployment.kubernetes.io/revision": record.revision}
    return _workload(record, annotations, {"strategy": {"type": record.strategy}}, {})


def stateful_set(record: Workload) -> Fields:
    strategy = {"type": record.strategy} | compact(rollingUpdate=compact(partition=record.partition))
    status = compact(updateRevision=record.revision, currentRevision=record.current_revision)
    return _workload(record, {}, compact(updateStrategy=strategy, podManagementPolicy=record.pod_management), status)


def daemon_set(record: Workload) -> Fields:
    status = compact(
        desiredNumberScheduled=record.replicas,
        currentNumberScheduled=record.total,
        updatedNumberScheduled=record.updated,
        numberReady=record.ready,
        numberAvailable=record.available,
    )
    annotations = {"deprecated.daemonset.template.generation": record.revision}
    return _workload(record, annotations, {"updateStrategy": {"type": record.strategy}}, status)


def rollout(record: Workload) -> Fields:
    state = record.rollout or RolloutState()
    slots = ("currentStep", "currentBackground", "prePromotion", "postPromotion")
    runs = [
        {f"{slot}AnalysisRunStatus": {"name": name}} for slot, name in zip(slots, state.analysis_runs, strict=False)
    ]
    weights = None if state.canary_weight is None else {"canary": {"weight": state.canary_weight}}
    status = {"observedGeneration": state.observed_generation} | compact(
        phase=state.phase,
        message=state.message,
        workloadObservedGeneration=state.workload_observed_generation,
        currentPodHash=record.revision,
        stableRS=state.stable_hash,
        abort=state.aborted,
        controllerPause=state.controller_pause,
        pauseConditions=[compact(reason=pause.reason, startTime=timestamp(pause.started)) for pause in state.pauses],
        currentStepIndex=state.step_index,
        canary=compact(
            weights=weights, currentExperiment=state.experiment, **{k: v for run in runs[:2] for k, v in run.items()}
        ),
        blueGreen=compact(activeSelector=state.active_hash, **{k: v for run in runs[2:] for k, v in run.items()}),
    )
    reference = compact(kind=state.workload_ref_kind, name=state.workload_ref_name)
    spec = compact(strategy=_strategy(record.strategy, state), workloadRef=reference)
    return _workload(record, {"rollout.argoproj.io/workload-generation": state.workload_generation}, spec, status)


def _strategy(name: str, state: RolloutState) -> Fields:
    if name == "blueGreen":
        services = compact(activeService=state.active_service, previewService=state.preview_service)
        return {name: services | compact(autoPromotionSeconds=state.pause_duration)}
    pause = compact(pause=compact(duration=state.pause_duration))
    steps = [pause if index == state.step_index else {} for index in range(state.step_count)]
    return {"canary": {"steps": steps} | ({"trafficRouting": {}} if state.traffic_routing else {})}


def analysis_run(record: AnalysisRun) -> Fields:
    results = [
        compact(name=m.name, phase=m.phase, message=m.message, dryRun=m.dry_run, measurements=[{"value": m.value}])
        for m in record.metrics
    ]
    return {
        "metadata": compact(labels=compact(**{ROLLOUT_HASH: record.pod_hash})),
        "spec": compact(metrics=[_metric(metric) for metric in record.metrics]),
        "status": compact(phase=record.phase, message=record.message, metricResults=results),
    }


def _metric(metric: Metric) -> Fields:
    success, _, failure = f", {metric.condition}".partition(", failureCondition ")
    return compact(
        name=metric.name,
        successCondition=success.removeprefix(", successCondition ").removeprefix(", "),
        failureCondition=failure,
        count=metric.count,
        interval=metric.interval,
        initialDelay=metric.initial_delay,
    )


def replica_set(record: ReplicaSet) -> Fields:
    of_rollout = record.owner_kind == Kind.ROLLOUT
    revision = "rollout.argoproj.io/revision" if of_rollout else "deployment.kubernetes.io/revision"
    annotations = {revision: str(record.revision), "scale-down-deadline": timestamp(record.scale_down_deadline)}
    labels = {ROLLOUT_HASH if of_rollout else "pod-template-hash": record.pod_hash}
    failure = [{"type": "ReplicaFailure", "status": "True", "message": record.failure}]
    return compact(
        metadata=compact(labels=compact(**labels), annotations=compact(**annotations)),
        spec={"replicas": record.replicas, "template": {"spec": {"containers": [{"image": i} for i in record.images]}}},
        status=record.failure and {"conditions": failure},
    )


def service(record: Service) -> Fields:
    annotations = compact(**{SYNC_OPTIONS: record.sync_options})
    spec = compact(selector=record.selector, type="LoadBalancer" if record.awaits_address else "")
    return {"metadata": compact(annotations=annotations, finalizers=record.finalizers), "spec": spec}


def endpoint_slice(record: EndpointSlice) -> Fields:
    return {
        "metadata": {"labels": {"kubernetes.io/service-name": record.service}},
        "endpoints": [
            {"conditions": {"ready": ready}, "targetRef": {"kind": "Pod", "name": name}}
            for ready, names in ((True, record.ready), (False, record.unready))
            for name in names
        ],
    }
