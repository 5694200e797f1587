"""Findings about pods that run something else than their tag says."""

import re

from bot.diagnosis.context import RuleContext
from bot.diagnosis.evidence import quoted
from bot.diagnosis.findings import finding, listed
from bot.diagnosis.kubernetes.serving import WorkloadPods
from bot.model.causes import Cause
from bot.model.evidence import Probe, ProbeRef
from bot.model.names import short_digest
from bot.model.report import Finding, Role, Severity

_PROBE_EVERY = 300.0


def two_digests(context: RuleContext, live: WorkloadPods) -> Finding | None:
    serving = [pod for pod in live.serving if pod.digest]
    if not live.view.rolled_out or len({pod.digest for pod in serving}) < 2:
        return None
    if len({pod.version for pod in serving}) > 1:
        return None
    by_digest: dict[str, list[str]] = {}
    for pod in serving:
        by_digest.setdefault(short_digest(pod.digest), []).append(pod.name)
    summary = (
        f"{live.title} serves {serving[0].version} from {len(by_digest)} different digests: "
        "the tag was probably pushed again between the starts of its pods."
    )
    return finding(
        Cause.MIXED_DIGESTS,
        live.title,
        summary,
        "Pin a digest or a fresh tag in Git, or restart it",
        command=_restart(context, live),
        severity=Severity.NOTICE,
        evidence=quoted(*(f"{digest} {listed(names)}" for digest, names in sorted(by_digest.items()))),
        since=max(pod.since or 0 for pod in serving) or None,
    )


def probe_versions(context: RuleContext, live: WorkloadPods, probe: Probe) -> Finding | None:
    """Probes each serving pod for its version, and compares the answers that have arrived."""
    for pod, view in live.pods_with_views:
        if view.role is Role.SERVING:
            context.keep_fresh(ProbeRef(context.cluster, pod.namespace, pod.name, pod.uid, probe), _PROBE_EVERY)
    answered = [(pod, pod.answer) for pod in live.serving if pod.answer]
    odd = [
        (pod, answer)
        for pod, answer in answered
        if (
            not _agrees(answer, pod.version)
            if _is_specific(pod.version)
            else any(other.version == pod.version and said != answer for other, said in answered)
        )
    ]
    if not odd:
        return None
    first, answer = odd[0]
    if _is_specific(first.version):
        what = f"a pod that answers {answer}, although its"
    else:
        differing = sorted({said for pod, said in odd if pod.version == first.version})
        what = f"pods that answer {listed(differing)}, although their"
    return finding(
        Cause.VERSION_MISMATCH,
        live.title,
        f"{live.title} has {what} image is {first.version}.",
        "Check what was built into that tag, and any cache or volume that holds code.",
        evidence=quoted(*(f"{p.name}: image {p.version}, answers {said}" for p, said in odd)),
        severity=Severity.NOTICE,
    )


def _is_specific(version: str) -> bool:
    """`latest` or a bare digest agrees with any answer; there pods can only be compared with each other."""
    return any(character.isdigit() for character in version) and not version.startswith("sha256:")


def _agrees(answer: str, version: str) -> bool:
    """`v1.1.0` agrees with `1.1.0-alpine`, and a commit with its abbreviation; `1.1.0-rc1` not with `1.1.0`."""
    said_parts, tag_parts = _parts(answer), _parts(version)
    if _prerelease(said_parts) != _prerelease(tag_parts):
        return False
    said, tag = _core(said_parts), _core(tag_parts)
    if said in tag_parts or tag in said_parts or said.startswith(f"{tag}.") or said == tag:
        return True
    commits = [[part for part in parts if re.fullmatch(r"[0-9a-f]{7,}", part)] for parts in (said_parts, tag_parts)]
    return any(a.startswith(b) or b.startswith(a) for a in commits[0] for b in commits[1])


def _parts(version: str) -> list[str]:
    return [re.sub(r"^v(?=[0-9])", "", part) for part in re.findall(r"[^-_+ ]+", version.lower())]


def _core(parts: list[str]) -> str:
    """Beside a number, a part without a digit names a variant, a branch or the program."""
    return "-".join([part for part in parts if re.search(r"[0-9]", part)] or parts)


def _prerelease(parts: list[str]) -> list[str]:
    return [part for part in parts if re.fullmatch(r"(rc|alpha|beta)[.0-9]*", part)]


def _restart(context: RuleContext, live: WorkloadPods) -> str:
    workload = live.workload
    words = (
        ("argo", "rollouts", "restart", workload.name)
        if workload.rollout
        else ("rollout", "restart", live.title.lower())
    )
    return context.kubectl(workload.namespace, *words)
