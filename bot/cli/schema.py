"""The JSON that scripts read. Every field is written out here, so that a change to the report cannot change it.

Fields may be added. To remove one, or to change what it means, takes a new `SCHEMA`.
"""

from collections.abc import Sequence

from bot.model.report import Finding, PodView, Report, Rollout, Tenant, WorkloadView
from bot.views.version_table import timestamp

SCHEMA = 1

Json = dict[str, object]


def status(report: Report, rollouts: Sequence[Rollout]) -> Json:
    return _envelope(report) | {"rollouts": [_rollout(rollout) for rollout in rollouts]}


def versions(report: Report, tenants: Sequence[Tenant]) -> Json:
    sets = {rollout.key: rollout.name for rollout in report.rollouts}
    return _envelope(report) | {"tenants": [_tenant(tenant, sets[tenant.rollout]) for tenant in tenants]}


def _envelope(report: Report) -> Json:
    return {
        "schema": SCHEMA,
        "at": timestamp(report.at),
        "sets_visible": report.sets_visible,
        "blind_spots": [
            {"cluster": s.cluster, "kind": s.kind.value, "namespace": s.namespace or None, "coverage": s.coverage.value}
            for s in report.blind_spots
        ],
    }


def _rollout(rollout: Rollout) -> Json:
    return {
        "name": rollout.name,
        "namespace": rollout.namespace,
        "kind": rollout.kind.value,
        "state": rollout.state.value,
        "step": rollout.step,
        "steps": rollout.steps,
        "since": timestamp(rollout.since),
        "since_at_least": rollout.at_least,
        "blocked": list(rollout.blocked),
        "findings": [_finding(finding) for finding in rollout.findings],
        "apps": [
            {"app": t.app, "tenant": t.name, "step": t.step, "progress": t.progress.value, "sight": t.sight.value}
            for t in rollout.tenants
        ],
    }


def _finding(finding: Finding) -> Json:
    retry = finding.retry
    return {
        "app": finding.app,
        "tenant": finding.tenant or None,
        "cause": finding.cause.value,
        "severity": finding.severity.value,
        "definite": finding.definite,
        "object": finding.object,
        "summary": finding.summary,
        "excerpt": finding.excerpt,
        "next_step": finding.next_step,
        "alternative": finding.alternative or None,
        "command": finding.command or None,
        "since": timestamp(finding.since),
        "retry": retry and {"attempt": retry.attempt, "attempts": retry.attempts, "will_retry": retry.will_retry},
    }


def _tenant(tenant: Tenant, set_name: str) -> Json:
    return {
        "app": tenant.app,
        "app_namespace": tenant.app_namespace,
        "tenant": tenant.name,
        "set": set_name,
        "step": tenant.step,
        "cluster": tenant.cluster,
        "namespace": tenant.namespace,
        "verdict": tenant.verdict.value,
        "progress": tenant.progress.value,
        "sight": tenant.sight.value,
        "serving": dict(tenant.serving),
        "serving_since": timestamp(tenant.serving_since),
        "synced_revisions": list(tenant.synced_revisions),
        "wanted_revisions": list(tenant.wanted_revisions),
        "tried_revisions": list(tenant.tried_revisions),
        "compare_url": tenant.compare_url or None,
        "wanted_version": tenant.wanted_version or None,
        "commit_subject": tenant.commit_subject or None,
        "commit_author": tenant.commit_author or None,
        "workloads": [_workload(workload) for workload in tenant.workloads],
        "pods": [_pod(pod, workload) for workload in tenant.workloads for pod in workload.pods],
    }


def _workload(workload: WorkloadView) -> Json:
    return {
        "kind": workload.kind,
        "name": workload.name,
        "namespace": workload.namespace,
        "replicas": workload.replicas,
        "spec_version": workload.wanted_version or None,
        "rolled_out": workload.rolled_out,
        "settled": workload.settled,
    }


def _pod(pod: PodView, workload: WorkloadView) -> Json:
    return {
        "name": pod.name,
        "workload": workload.title,
        "role": pod.role.value,
        "version": pod.version,
        "digest": pod.digest or None,
        "updated": pod.updated,
        "answer": pod.answer,
    }
