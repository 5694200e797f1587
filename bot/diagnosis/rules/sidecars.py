"""A plain sidecar never exits, so it keeps a Job open after the Job's work has ended."""

from collections.abc import Sequence

from bot.diagnosis.context import RuleContext
from bot.diagnosis.kubernetes import images
from bot.diagnosis.rules import disruptions
from bot.model.base import Kind, ObjectRef
from bot.model.workloads import Job, Pod

ADVICE = (
    "Make it a native sidecar (an init container with restartPolicy Always), or keep it out of this pod, "
    "for example by turning off its injection."
)
_STOPPING = "Stopping container "


def held_until(context: RuleContext, job: Job, pods: Sequence[Pod], deadline: float) -> tuple[list[str], list[str]]:
    """Returns the containers that had ended before the Job's deadline, and the sidecars that still ran then.

    The deadline deletes the pod. Saved logs and the kubelet's events outlive it, and show what had to be stopped.
    """
    declared = job.template
    work = [c.name for c in declared.containers if not c.init and not images.is_sidecar(c, declared)]
    if pods:
        statuses = pods[-1].statuses
        ended = {s.name for s in statuses if s.ended and (s.ended.finished or deadline) < deadline - 1}
        stopped = [s.name for s in statuses if s.name not in ended and (s.ended or s.running_since)]
    else:
        ref = ObjectRef("batch", Kind.JOB, job.namespace, job.name)
        own_words = [_STOPPING + container.name for container in declared.containers]
        events = disruptions.pod_events(context, ref, job.started or job.created or 0, own_words)
        kills = [event for event in events if event.reason == "Killing" and event.message.startswith(_STOPPING)]
        last = [event for event in events if kills and event.name == kills[-1].name]
        stopped = [event.message.removeprefix(_STOPPING) for event in last if event in kills]
        started = {event.message.rpartition(" ")[2] for event in last if event.reason == "Started"}
        logs = [log for log in context.owners(job.namespace).objects.logs.values() if log.ref.owner_uid == job.uid]
        started |= {log.ref.container for log in logs if log.passed}
        stopped = list(dict.fromkeys([*stopped, *(log.ref.container for log in logs if log.stopped)]))
        # A pod's own containers start together, unless a warning says why one could not.
        regular = {c.name for c in declared.containers if not c.init}
        if last and regular.intersection(stopped) and all(event.type != "Warning" for event in last):
            started |= regular
        ended = started.difference(stopped)
    spec = pods[-1].spec if pods else declared
    left = [name for name in stopped if not spec.container(name).init]
    done = [name for name in work if name in ended]
    # A second container that is no known sidecar may have had work of its own, but the first one is the Job's work.
    return (done, left) if left and work and work[0] in ended else ([], [])
