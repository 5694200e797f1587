"""Pods, Jobs and pod templates."""

from bot.cluster.encode._fields import Fields, compact, conditions, timestamp
from bot.model.base import NO_LABELS, Labels
from bot.model.workloads import Container, ContainerStatus, Job, Pod, Run, Template


def template(found: Template, labels: Labels = NO_LABELS) -> Fields:
    annotations = compact(**{"kubectl.kubernetes.io/default-container": found.default_container})
    spec = compact(
        initContainers=[_container(c, found) for c in found.containers if c.init],
        containers=[_container(c, found) for c in found.containers if not c.init],
        volumes=[{"name": volume.name, "image": {"reference": volume.image}} for volume in found.image_volumes],
    )
    return {
        "metadata": compact(labels=labels, annotations=annotations),
        "spec": spec | {"restartPolicy": found.restart_policy},
    }


def _container(container: Container, found: Template) -> Fields:
    mounts = [_mount(mount) for mount in container.mounts]
    mounts = mounts or [{"name": volume.name} for volume in found.image_volumes if container.name in volume.mounted_by]
    return compact(
        name=container.name,
        image=container.image,
        restartPolicy=container.sidecar and "Always",
        resources=container.memory_limit and {"limits": {"memory": container.memory_limit}},
        readinessProbe={"initialDelaySeconds": container.readiness_delay} if container.readiness_delay else None,
        command=container.command and [container.command],
        env=[{"name": name} for name in container.env_names],
        volumeMounts=mounts,
    )


def _mount(mount: str) -> Fields:
    name, _, path = mount.partition(":")
    return compact(name=name, mountPath=path.removesuffix(":ro"), readOnly=path.endswith(":ro"))


def pod(record: Pod) -> Fields:
    described = template(record.spec, record.labels)
    annotations = described["metadata"].get("annotations", {}) | _hook(record.hook, record.tracked_by)
    if claims := [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in record.claims]:
        described["spec"]["volumes"] = [*described["spec"].get("volumes", ()), *claims]
    ready = compact(type="Ready", status=str(record.ready), lastTransitionTime=timestamp(record.ready_changed))
    scheduled = compact(message=record.unschedulable, lastTransitionTime=timestamp(record.scheduled))
    scheduling = [{"type": "PodScheduled", "status": str(not record.unschedulable), **scheduled}] if scheduled else []
    others = tuple(c for c in (*record.readiness_gates, record.disruption) if c and c.status)
    statuses = [_status(status) for status in record.statuses]
    if statuses and record.volume_digests:
        statuses[-1]["volumeMounts"] = [
            {"name": name, "volumeStatus": {"image": {"imageRef": digest}}}
            for name, digest in record.volume_digests.items()
        ]
    init = {container.name for container in record.spec.containers if container.init}
    first = next((at for at, status in enumerate(record.statuses) if status.name not in init), len(statuses))
    return {
        "metadata": compact(labels=record.labels, annotations=annotations, finalizers=record.finalizers),
        "spec": described["spec"]
        | compact(
            nodeName=record.node,
            activeDeadlineSeconds=record.deadline_seconds,
            schedulingGates=[{"name": name} for name in record.scheduling_gates],
            readinessGates=[{"conditionType": gate.type} for gate in record.readiness_gates],
        ),
        "status": compact(
            phase=record.phase,
            reason=record.reason,
            message=record.message,
            conditions=[ready, *scheduling, *conditions(others)],
            initContainerStatuses=statuses[:first],
            containerStatuses=statuses[first:],
        ),
    }


def _status(status: ContainerStatus) -> Fields:
    return compact(
        name=status.name,
        ready=status.ready,
        restartCount=status.restarts,
        imageID=status.digest,
        state=compact(
            waiting=compact(reason=status.waiting, message=status.waiting_message),
            running=compact(startedAt=timestamp(status.running_since)),
            terminated=_run(status.ended),
        ),
        lastState=compact(terminated=_run(status.previous)),
    )


def _run(run: Run | None) -> Fields:
    if run is None:
        return {}
    started, finished = timestamp(run.started), timestamp(run.finished)
    return compact(
        exitCode=run.exit_code, reason=run.reason, message=run.message, startedAt=started, finishedAt=finished
    )


def _hook(hook: str, tracked_by: str, delete_policy: str = "") -> Fields:
    named = compact(**{"hook": hook, "hook-delete-policy": delete_policy})
    # Argo CD spells its values with capitals, and Helm does not.
    marks = {f"{'helm.sh' if value.islower() else 'argocd.argoproj.io'}/{name}": value for name, value in named.items()}
    return marks | compact(**{"argocd.argoproj.io/tracking-id": tracked_by})


def job(record: Job) -> Fields:
    return {
        "metadata": compact(
            annotations=_hook(record.hook, record.tracked_by, record.delete_policy), finalizers=record.finalizers
        ),
        "spec": compact(
            template=template(record.template),
            backoffLimit=record.backoff_limit,
            activeDeadlineSeconds=record.deadline_seconds,
            ttlSecondsAfterFinished=record.ttl_seconds,
            suspend=record.suspended,
        ),
        "status": compact(
            startTime=timestamp(record.started),
            active=record.active,
            failed=record.failed,
            succeeded=record.succeeded,
            conditions=conditions(record.conditions),
        ),
    }
