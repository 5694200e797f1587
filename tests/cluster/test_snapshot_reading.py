import json
import os
import shutil
from datetime import datetime

import pytest
import yaml

from bot.cluster.kinds import TENANT_KINDS
from bot.cluster.scope import Scope, Selector
from bot.errors import LogUnavailable, UserError
from bot.model.base import HUB, Kind
from bot.model.evidence import runs
from bot.model.world import Coverage
from tests.cluster.support import RECORDED, SNAPSHOTS, app, contents, objects, opened

NAME = "same-tag-two-digests"
ITEMS = [item for item in objects(NAME) if item["kind"] != "Event"]
LIST = {"apiVersion": "v1", "kind": "List", "items": ITEMS}


def saved(folder, items):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "objects.json").write_text(json.dumps({"kind": "List", "items": items}))
    return folder


def unseen(world, namespace=""):
    return {kind for kind in TENANT_KINDS if world.coverage(HUB, kind, namespace) is not Coverage.FRESH}


def _api_lists():
    kinds = {(item["apiVersion"], item["kind"]) for item in ITEMS}
    bare = [(item["kind"], {k: v for k, v in item.items() if k not in ("kind", "apiVersion")}) for item in ITEMS]
    lists = [{"apiVersion": v, "kind": f"{kind}List", "items": [i for k, i in bare if k == kind]} for v, kind in kinds]
    return "\n".join(map(json.dumps, lists))


FORMS = {
    "indented": lambda: json.dumps(LIST, indent=4),
    "appended lists": lambda: "".join(json.dumps({**LIST, "items": part}) for part in (ITEMS[:5], ITEMS[5:])),
    "an object a line": lambda: "\n".join(map(json.dumps, ITEMS)),
    "an array": lambda: json.dumps(ITEMS),
    "the API's own lists": _api_lists,
    "a YAML list": lambda: yaml.safe_dump(LIST),
    "YAML documents": lambda: "# saved by hand\n---\n" + yaml.safe_dump_all([*ITEMS, None]),
    "appended YAML lists": lambda: "".join(yaml.safe_dump({**LIST, "items": part}) for part in (ITEMS[:5], ITEMS[5:])),
    "from a bug report": lambda: f"```yaml\n$ kubectl get all -A -o yaml\n{yaml.safe_dump(LIST)}```\n",
    "after a warning": lambda: "Warning: v1 Endpoints is deprecated in v1.33+\n" + json.dumps(LIST, indent=4),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_kubectls_output_reads_alike(form, tmp_path):
    (tmp_path / "saved.txt").write_text(FORMS[form]())
    assert contents(opened(tmp_path / "saved.txt").world) == contents(opened(saved(tmp_path, ITEMS)).world)


@pytest.mark.parametrize("form", ["indented", "a YAML list"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_from_windows_read_alike(form, encoding, tmp_path):
    (tmp_path / "saved.txt").write_bytes(FORMS[form]().replace("\n", "\r\n").encode(encoding))
    assert contents(opened(tmp_path / "saved.txt").world) == contents(opened(saved(tmp_path, ITEMS)).world)


def test_a_folder_may_hold_a_file_for_each_kind(tmp_path):
    for kind in {item["kind"] for item in ITEMS}:
        (tmp_path / f"{kind}.json").write_text(json.dumps([item for item in ITEMS if item["kind"] == kind]))
    assert contents(opened(tmp_path).world) == contents(opened(saved(tmp_path / "whole", ITEMS)).world)


def test_odd_items_hide_no_other(tmp_path):
    odd = [None, 7, "text", [], {}, {"kind": "Pod"}, {"kind": ["Pod"]}, {"kind": "Pod", "metadata": None}]
    assert contents(opened(saved(tmp_path / "a", odd + ITEMS)).world) == contents(opened(saved(tmp_path, ITEMS)).world)


@pytest.mark.parametrize(
    "written",
    ["=", "<<", "0000-00-00", "2026-13-45", "0x_", "0x" + "f" * 5000, "!!bool perhaps", "!!timestamp soon", "!!int x"],
    ids=lambda written: written[:20],
)
def test_a_yaml_value_that_only_looks_typed_is_text(written, tmp_path):
    head = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {syncPolicy: {automated: {selfHeal: true}}}\n"
    (tmp_path / "app.yaml").write_text(f"{head}metadata:\n  <<: {{name: shop}}\n  labels:\n    odd: {written}\n")
    (read,) = opened(tmp_path / "app.yaml").world.apps.values()
    assert (read.name, read.labels["odd"], read.self_heal) == ("shop", written.split()[-1], True)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "is empty"),
        (json.dumps(LIST, indent=1)[:5000], "not valid JSON at line"),
        ("NAME READY\nweb 1/1\n", "holds no Kubernetes objects"),
        ("a: b\n token: [s3cret\n", "neither JSON nor valid YAML at line 2"),
        ('{"kind": "List", "items": []}', "holds no Applications"),
        ("[" * 100_000, "nesting"),
        ("- " * 100_000, "nested deeper"),
        ("&all [*all]", "holds no Applications"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_named_in_one_line(text, says, tmp_path):
    (path := tmp_path / "broken.json").write_text(text)
    with pytest.raises(UserError, match=says) as refusal:
        opened(path)
    assert str(path) in str(refusal.value) and "\n" not in str(refusal.value) and "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("taken-at", "noon", "does not hold a time"),
        ("stepwatch.json", '{"format": 2}', "format 2"),
        ("stepwatch.json", "{", "damaged"),
    ],
)
def test_a_broken_side_file_is_named(name, text, says, tmp_path):
    (saved(tmp_path, ITEMS) / name).write_text(text)
    with pytest.raises(UserError, match=f"{name}.* {says}"):
        opened(tmp_path)


def test_a_missing_or_empty_folder_is_named(tmp_path):
    with pytest.raises(UserError, match="no snapshot at"):
        opened(tmp_path / "nowhere")
    with pytest.raises(UserError, match=r"has no objects\.json"):
        opened(tmp_path)


def test_without_a_time_the_newest_in_the_objects_counts(tmp_path):
    taken = datetime.fromisoformat((SNAPSHOTS / NAME / "taken-at").read_text().strip()).timestamp()
    assert opened(SNAPSHOTS / NAME).world.taken_at == taken
    assert taken - 180 < opened(saved(tmp_path, objects(NAME))).world.taken_at <= taken


@pytest.mark.parametrize("folder", RECORDED, ids=lambda folder: folder.name)
def test_a_whole_recording_sees_everything(folder):
    snapshot = opened(folder)
    assert not any(unseen(snapshot.world, app.destination_namespace) for app in snapshot.world.apps.values())
    assert snapshot.problems == []


@pytest.mark.parametrize("kind", [Kind.POD, Kind.REPLICA_SET, Kind.DEPLOYMENT, Kind.SERVICE, Kind.ENDPOINT_SLICE])
def test_a_kind_that_was_left_out_is_not_taken_for_absent(kind, tmp_path):
    assert unseen(opened(saved(tmp_path, [item for item in ITEMS if item["kind"] != kind])).world) == {kind}


def test_with_argocds_objects_alone_nothing_of_the_tenants_is_known(tmp_path):
    world = opened(saved(tmp_path, [item for item in ITEMS if item["kind"].startswith("App")])).world
    assert unseen(world) == set(TENANT_KINDS)


def test_a_namespace_that_was_left_out_is_not_taken_for_empty(tmp_path):
    left_out, kept = (app.destination_namespace for app in opened(SNAPSHOTS / NAME).world.apps.values())
    world = opened(saved(tmp_path, [item for item in ITEMS if item["metadata"]["namespace"] != left_out])).world
    assert (unseen(world, left_out), unseen(world, kept)) == (set(TENANT_KINDS), set())


def test_a_remote_app_is_seen_only_through_its_own_clusters_folder(tmp_path):
    apps = [app(name, "shop", destination={"name": name}) for name in ("in-cluster", "eu", "us")]
    saved(tmp_path / "clusters" / "eu", [item for item in ITEMS if not item["kind"].startswith("App")])
    world = opened(saved(tmp_path, apps)).world
    assert {app.name: app.cluster for app in world.apps.values()} == {"in-cluster": HUB, "eu": "eu", "us": None}
    assert (world.coverage("eu", Kind.POD), world.coverage(HUB, Kind.POD)) == (Coverage.FRESH, Coverage.UNLISTED)


def test_an_excluded_set_takes_its_apps_along():
    world = opened(SNAPSHOTS / NAME, Scope(exclude=Selector.parse("metadata.namespace=argocd"))).world
    assert not world.sets and not world.apps


def crashed_runs(snapshot):
    pods = [pod for objects in snapshot.world.namespaces.values() for pod in objects.pods.values()]
    return [ref for pod in pods for ref, end in runs(HUB, pod) if end]


def test_the_kubelets_excuse_is_an_error_and_not_a_log():
    snapshot = opened(SNAPSHOTS / "crash-loop")
    snapshot.want(refs := crashed_runs(snapshot))
    previous, last = (snapshot.world.objects(HUB, ref.namespace).logs[ref.key] for ref in refs)
    assert (previous.excerpt, previous.error) == ("", "the node no longer has this log")
    assert "CACHE_DSN is not set" in last.excerpt and last.exit_code and not last.error


def test_a_log_is_redacted_and_a_link_out_of_the_snapshot_is_not_followed(tmp_path):
    snapshot = opened(shutil.copytree(SNAPSHOTS / "crash-loop", tmp_path / "copy"))
    ref, (log,) = crashed_runs(snapshot)[-1], tmp_path.rglob("web.log")
    log.write_text("password=hunter2hunter2\n")
    assert snapshot.read_log(ref) == "password=[redacted]\n"
    log.symlink_to(log.rename(tmp_path / "private"))
    with pytest.raises(LogUnavailable, match="does not hold"):
        snapshot.read_log(ref)


@pytest.mark.parametrize("name", ["objects.json", "taken-at", "stepwatch.json", "clusters/eu/objects.json"])
@pytest.mark.parametrize("special", ["link", "pipe"])
def test_only_plain_files_inside_the_snapshot_are_read(name, special, tmp_path):
    path, outside = saved(tmp_path / "copy", ITEMS) / name, saved(tmp_path / "other", ITEMS) / "objects.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(outside) if special == "link" else os.mkfifo(path)
    with pytest.raises(UserError, match=f"{name} is not a plain file inside"):
        opened(tmp_path / "copy")


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_an_archive_and_the_folder_around_a_snapshot_get_their_remedies(packing, tmp_path):
    inner = saved(tmp_path / "outer" / "inner", ITEMS)
    with pytest.raises(UserError, match="Unpack it"):
        opened(tmp_path / shutil.make_archive(str(tmp_path / "packed"), packing, inner.parent))
    with pytest.raises(UserError, match=r"Did you mean .*inner\?"):
        opened(inner.parent)
