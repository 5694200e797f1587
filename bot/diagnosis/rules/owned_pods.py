"""Explains a resource by the Jobs and pods that it runs: a CronJob, an AnalysisRun, an Experiment or an operator's."""

from collections.abc import Iterator

from bot.diagnosis.context import RuleContext
from bot.diagnosis.findings import Result, finding
from bot.diagnosis.kubernetes.owners import is_owner
from bot.diagnosis.rules import jobs, pods, refusals, unfinished_jobs
from bot.diagnosis.rules.jobs import JobRun
from bot.model.base import Kind, ObjectRef
from bot.model.causes import Cause
from bot.model.report import Finding


def job_runs(context: RuleContext, owner: ObjectRef, uid: str = "") -> list[JobRun]:
    """Returns the Jobs that an object owns, the newest first."""
    index = context.owners(owner.namespace)
    owned = sorted((j for j in index.objects.jobs.values() if is_owner(owner, uid, j)), key=lambda j: -(j.created or 0))
    return [
        JobRun(f"Job/{job.name} of {owner.title}", Kind.JOB, job.name, job.namespace, job, index.job_pods(job))
        for job in owned
    ]


def newest_job(context: RuleContext, owner: ObjectRef, uid: str = "") -> Finding | None:
    """Explains the owner's newest Job, if that has failed or does not get on."""
    for run in job_runs(context, owner, uid)[:1]:
        if run.failure:
            return jobs.failed(context, run, "")
        if not run.succeeded:
            return next(iter(context.split([unfinished_jobs.examine(context, run)])[0]), None)
    return None


def replica_problems(context: RuleContext, owner: ObjectRef, cause: Cause) -> Iterator[Result]:
    """Examines the pods of the ReplicaSets that an object owns."""
    index = context.owners(owner.namespace)
    for replica_set in index.objects.replica_sets.values():
        if not (replica_set.replicas and is_owner(owner, "", replica_set)):
            continue
        if replica_set.failure:
            refusal = refusals.of_pods(owner.title, owner.title, replica_set.failure, replica_set.created, cause)
            yield context.wait(replica_set.created, context.policy.grace) or refusal
        for pod in index.pods(Kind.REPLICA_SET, replica_set):
            if pod.deleted is None and (problem := pods.not_ready(context, pod)):
                yield context.wait(problem.since, problem.patience) or finding(
                    cause,
                    owner.title,
                    f"{owner.title} {problem.what}.",
                    problem.advice,
                    evidence=problem.evidence(),
                    since=problem.since,
                    shared=problem.shared,
                )
