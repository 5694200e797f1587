"""The attempt that passes appears while Argo CD still lists the one that failed. Its log never explains the failure."""

import pytest

from tests.demo.recording import Recording
from tests.diagnosis.edited import Diagnosed

NAMESPACE = "sites-tenant-b"


@pytest.mark.parametrize("complete", [True, False], ids=["the Job is complete", "only its pod has ended"])
def test_a_passing_job_from_the_second_of_the_failure_is_not_quoted(complete):
    recording, recovered = Recording("hook-failed-2-retrying"), Recording("hook-failed-4-recovered")
    failed_at = recording.one("Application", NAMESPACE)["status"]["operationState"]["finishedAt"]
    for name in [pod["metadata"]["name"] for pod in recording.all("Pod", namespace=NAMESPACE)]:
        if name.startswith("setup"):
            recording.remove("Pod", name, NAMESPACE)
    job = recovered.one("Job", "setup", NAMESPACE)
    job["metadata"]["creationTimestamp"] = failed_at
    job["status"] = job["status"] if complete else {"active": 1}
    recording.remove("Job", "setup", NAMESPACE).objects += [job, recovered.one("Pod", "setup-mmvd5", NAMESPACE)]
    recording.logs |= recovered.logs
    seen = Diagnosed(recording, "0")
    assert seen.causes("b") == ["hook_failed"] and "0 changes" not in seen.text
