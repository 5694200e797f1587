import json

import pytest
from msgspec.structs import replace

from bot.cli.reports import inquire
from bot.cluster.snapshot.writing import snapshot_files, write_snapshot
from bot.diagnosis.policy import Policy
from bot.errors import UserError
from bot.model.base import HUB, Kind
from bot.model.evidence import Desired, Probe, ProbeRef, ProbeResult, runs
from bot.model.world import Coverage
from bot.text.redaction import Redactor
from tests.cluster import samples
from tests.cluster.support import RECORDED, SNAPSHOTS, contents, opened


def rewritten(world, folder, texts=None):
    write_snapshot(folder, snapshot_files(world, texts or {}, Redactor()))
    return opened(folder)


@pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: folder.name)
def test_a_written_snapshot_gives_the_same_report(folder, tmp_path):
    original = opened(folder)
    report = inquire(original, Policy(), after=1800)
    copy = rewritten(original.world, tmp_path / "copy")
    assert contents(copy.world) == contents(original.world)
    assert inquire(copy, Policy(), after=1800) == inquire(original, Policy(), after=1800)
    assert report.rollouts


def test_only_allowed_fields_are_written(tmp_path):
    app = json.loads(json.dumps(samples.MULTI_SOURCE_APP))
    app["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": "the-last-applied",
        "stepwatch.io/probe": "80/version?token=hunter2hunter2",
    }
    (tmp_path / "dump.json").write_text(json.dumps([*samples.ALL, app, samples.SECRET]))
    written = b"".join(snapshot_files(opened(tmp_path / "dump.json").world, {}, Redactor()).values()).decode()
    hidden = ("a-secret-value", "an-env-value", "a-helm-value", "last-applied", "hunter2", "s3cretpw", "deploy-token")
    assert "DB_URL" in written and [text for text in hidden if text in written] == []


def test_other_clusters_blind_spots_and_fetched_evidence_survive(tmp_path):
    source = opened(SNAPSHOTS / "crash-loop")
    world, spoke = source.world, "arn:aws:eks:eu-west-1:1:cluster/../prod"
    app = world.apps["argocd/intranets-tenant-b"]
    namespace = app.destination_namespace
    pod = next(pod for pod in world.objects(HUB, namespace).pods.values() if not pod.ready)
    world.apps[app.key] = replace(app, destination="https://eu.example.org", cluster=spoke)
    world.namespaces[spoke, namespace] = world.namespaces.pop((HUB, namespace))
    world.cover(spoke, Kind.JOB, Coverage.FORBIDDEN)
    world.put_answer(ProbeRef(spoke, namespace, pod.name, pod.uid, Probe("80", "/")), ProbeResult(1.0, "1.1.0"))
    world.put_desired(app.key, Desired(("abc",), subject="Release 1.1.0"))
    texts = {ref: f"run {ref.run}\n" for ref, _ in runs(spoke, pod)}
    copy = rewritten(world, tmp_path / "copy", texts)
    assert contents(copy.world) == contents(world)
    assert (copy.world.coverages, copy.world.desired) == (world.coverages, world.desired)
    assert copy.world.objects(spoke, namespace).answers[pod.name].version == "1.1.0"
    assert {ref: copy.read_log(ref) for ref in texts} == texts
    assert [path.name for path in tmp_path.iterdir()] == ["copy"]


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "objects.json").write_text("mine")
    with pytest.raises(UserError, match="not an empty folder"):
        write_snapshot(tmp_path, {"objects.json": b"new"})
    assert (tmp_path / "objects.json").read_text() == "mine"


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(UserError, match="would lie outside"):
        write_snapshot(tmp_path / "new", {"objects.json": b"{}", "../../escape": b""})
    assert [path.name for path in tmp_path.rglob("*")] == ["new"]
