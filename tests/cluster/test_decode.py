import copy
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.cluster import encode
from bot.cluster.decode import Decoder
from bot.model.workloads import Pause
from bot.text.redaction import Redactor
from tests.cluster import samples
from tests.cluster.support import app_set, objects, pod

ONE_OF_EACH = [*{o["kind"]: o for o in objects("hook-failed-3-failed") if o["kind"] != "Event"}.values(), *samples.ALL]


def record(document):
    return Decoder(Redactor()).decode(document)[1]


def recorded(kind, name, namespace):
    wanted = (kind, name, namespace)
    found = objects("hook-failed-3-failed")
    return record(next(o for o in found if (o["kind"], o["metadata"]["name"], o["metadata"]["namespace"]) == wanted))


def test_a_failed_app_keeps_its_operation_and_its_hook():
    app = recorded("Application", "sites-tenant-b", "argocd")
    assert (app.set_key, app.sync_status, app.health, app.auto_sync) == ("argocd/sites", "OutOfSync", "Healthy", False)
    assert (app.operation.phase, app.operation.retry_limit, app.operation.automated) == ("Failed", 5, True)
    assert [(t.name, t.hook_type, t.hook_phase) for t in app.operation.tasks] == [("setup", "PreSync", "Failed")]
    assert app.operation.revisions == app.revisions != app.deployed_revisions


def test_a_set_keeps_its_steps_and_entries():
    sites = recorded("ApplicationSet", "sites", "argocd")
    assert [step.expressions[0].values for step in sites.steps] == [{f"tenant-{x}"} for x in "abcd"]
    assert sites.entries["sites-tenant-c"].status == "Waiting"


@pytest.mark.parametrize("max_update", [0, 3, "3", "0%"])
def test_max_update_stays_a_number_or_text_even_in_an_odd_set(max_update):
    strategy = {"type": "RollingSync", "rollingSync": {"steps": [{"maxUpdate": max_update, "matchExpressions": None}]}}
    assert record(app_set("sites", strategy=strategy)).steps[0].max_update == max_update


def test_steps_count_only_under_rolling_sync():
    assert record(app_set("sites", strategy={"type": "AllAtOnce", "rollingSync": {"steps": [{}]}})).steps == ()


def test_an_app_with_several_sources_loses_their_credentials():
    app = record(samples.MULTI_SOURCE_APP)
    assert [s.repo_url for s in app.sources] == [
        "https://git.example.org/shop.git",
        "ssh://git@git.example.org/values.git",
    ]
    assert (app.revisions, app.annotations, app.hydration_error) == (("a1", "b2"), {"stall-after": "1h"}, "cannot push")
    assert app.auto_sync and app.skip_reconcile and app.sync_requested
    assert app.conditions[0].status == "True"


def test_stateful_and_daemon_sets_use_the_deployments_names():
    stateful, daemon = record(samples.STATEFUL_SET), record(samples.DAEMON_SET)
    assert (stateful.partition, stateful.revision, stateful.current_revision) == (0, "web-b", "web-a")
    assert (daemon.replicas, daemon.total, daemon.updated, daemon.ready, daemon.available) == (5, 4, 3, 2, 1)
    assert (daemon.strategy, daemon.revision) == ("OnDelete", "7")


def test_a_canary_knows_its_pause_and_its_routing():
    state = record(samples.CANARY).rollout
    assert (state.pause_duration, state.pauses) == ("60", (Pause("CanaryPauseStep", samples.SECONDS),))
    assert (state.traffic_routing, state.canary_weight, state.stable_hash) == (True, 0, "old")
    assert (state.workload_ref_name, state.analysis_runs) == ("base", ("run-1",))


def test_blue_green_without_automatic_promotion_waits_for_a_person():
    assert record(samples.BLUE_GREEN).rollout.pause_duration == ""


def test_a_metric_shows_the_measurement_that_failed():
    (metric,) = record(samples.ANALYSIS_RUN).metrics
    assert metric.value == "[0.4]"
    assert metric.condition == "successCondition result[0] > 0.95, failureCondition result[0] < 0.5"


def test_a_hook_pod_keeps_what_compare_needs_and_no_secret():
    found = record(samples.HOOK_POD)
    proxy, migrate = found.spec.containers
    assert proxy.sidecar and found.hook == "pre-upgrade" and found.unschedulable == "Unschedulable"
    assert (migrate.env_names, migrate.mounts, migrate.readiness_delay) == (("DB_URL",), ("code:/app:ro",), 60)
    assert found.spec.image_volumes[0].mounted_by == ("migrate",)
    assert found.statuses[1].digest == found.volume_digests["code"] == samples.DIGEST
    assert migrate.command.endswith("'two words'")
    assert not any(secret in repr(found) for secret in ("hunter2", "s3cretpw", "an-env-value"))


def test_equal_templates_and_labels_are_one_object():
    decoder = Decoder(Redactor())
    one, other = (decoder.decode(json.dumps(pod(name, labels={"app": "web"})).encode())[1] for name in "ab")
    assert one.spec is other.spec and one.labels is other.labels


def test_a_namesake_of_another_group_is_not_read():
    knative = {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": {"name": "web"}}
    assert Decoder(Redactor()).decode(knative) is None


def test_what_fits_of_an_odd_object_is_kept():
    odd = copy.deepcopy(samples.STATEFUL_SET)
    odd["metadata"] |= {"labels": {"version": 2, "gone": None}, "creationTimestamp": "yesterday", "annotations": []}
    odd["spec"]["replicas"] = "3"
    odd["status"]["conditions"] = [None, "text", {"type": "Available", "status": True}]
    found = record(odd)
    assert (found.labels, found.created, found.replicas, found.ready) == ({"version": "2"}, None, 3, 2)
    assert [(c.type, c.status) for c in found.conditions] == [("Available", "True")]


@pytest.mark.parametrize("broken", [b"\xff\xfe", rb"\ud800"])
def test_broken_text_costs_only_its_own_characters(broken):
    document = json.dumps(pod("web") | {"status": {"message": "before @ after"}}).encode().replace(b"@", broken)
    assert record(document).message.startswith("before ") and record(document).message.endswith(" after")


def test_a_long_message_is_cut_after_it_is_redacted():
    # One password lies across the start of the cut, and one across its end.
    url = "postgres://app:" + "s3cret" * 9 + "@db "
    text = "x " * 3_480 + url + "y " * 999 + url + "z " * 470 + "field is immutable"
    message = record(pod("web") | {"status": {"message": text}}).message
    assert len(message) == 8_000 and "cut …]" in message and "s3c" not in message
    assert message.endswith("field is immutable")


def test_events_of_the_newer_group_read_like_the_old():
    event = {"metadata": {"namespace": "shop"}, "regarding": {"kind": "Pod", "name": "web"}, "note": "Back-off"}
    event["series"] = {"count": 4, "lastObservedTime": "2026-03-01T14:02:00.000000Z"}
    namespace, found = Decoder(Redactor()).event(event)
    assert (namespace, found.name, found.message, found.count, found.last) == (
        "shop",
        "web",
        "Back-off",
        4,
        samples.SECONDS,
    )


@pytest.mark.parametrize("document", ONE_OF_EACH, ids=lambda document: document["kind"])
def test_an_encoded_record_decodes_to_itself(document):
    kind, found = Decoder(Redactor()).decode(document)
    assert record(msgspec.json.encode(encode.document(kind, found, Redactor()))) == found


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


ODD = [
    None,
    "",
    "x",
    -1,
    1.5,
    10**30,
    True,
    [],
    [None],
    {},
    {"a": None},
    "0001-01-01T00:00:00Z",
    "9999-12-31T23:59:59-12:00",
]


@settings(max_examples=400)
@given(st.sampled_from(ONE_OF_EACH), st.lists(st.tuples(st.integers(0, 10_000), st.sampled_from(ODD)), max_size=12))
def test_any_field_may_hold_anything(original, changes):
    document = copy.deepcopy(original)
    slots = list(_slots(document))
    for index, value in changes:
        holder, key = slots[index % len(slots)]
        holder[key] = copy.deepcopy(value)
    metadata = document["metadata"] if isinstance(document["metadata"], dict) else {}
    document |= {
        "apiVersion": original["apiVersion"],
        "kind": original["kind"],
        "metadata": metadata | {"name": "kept"},
    }
    kind, found = Decoder(Redactor()).decode(json.dumps(document).encode())
    assert found.name == "kept" and record(document) == found
    assert record(msgspec.json.encode(encode.document(kind, found, Redactor()))).name == "kept"
