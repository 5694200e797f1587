"""A plain sidecar never exits, so it keeps a Job open after the Job's work has ended."""

from collections.abc import Sequence

from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import images
from bot.diagnosis.rules import disruptions
from bot.model.workloads import Container, Job, Pod

ADVICE = (
    "Make it a native sidecar (an init container with restartPolicy Always), or keep it out of this pod, "
    "for example by turning off its injection."
)
_STOPPING = "Stopping container "


def held_until(context: RuleContext, job: Job, pods: Sequence[Pod], deadline: float) -> tuple[list[str], list[str]]:
    """Returns the containers that had ended before the Job's deadline, and the sidecars that still ran then.

    The deadline deletes the pod. The kubelet's events outlive it, and name each container that had to be stopped.
    """
    declared = job.template
    work = [c.name for c in declared.containers if not c.init and not images.is_sidecar(c, declared)]
    if pods:
        statuses = pods[-1].statuses
        ended = {s.name for s in statuses if s.ended and (s.ended.finished or deadline) < deadline - 1}
        stopped = [s.name for s in statuses if s.name not in ended and (s.ended or s.running_since)]
    else:
        events = disruptions.pod_events(context, job.namespace, job.name, job.started or job.created or 0)
        kills = [event for event in events if event.reason == "Killing" and event.message.startswith(_STOPPING)]
        last = [event for event in events if kills and event.name == kills[-1].name]
        stopped = [event.message.removeprefix(_STOPPING) for event in last if event in kills]
        started = {event.message.rpartition(" ")[2] for event in last if event.reason == "Started"}
        logs = context.owners(job.namespace).space.logs.values()
        started |= {log.ref.container for log in logs if log.ref.owner_uid == job.uid and log.passed}
        ended = started.difference(stopped)
    specs = {container.name: container for container in (pods[-1].spec if pods else declared).containers}
    left = [name for name in stopped if not specs.get(name, Container()).init]
    done = [name for name in work if name in ended]
    # A second container that is no known sidecar may have had work of its own, but the first one is the Job's work.
    return (done, left) if left and work and work[0] in ended else ([], [])
