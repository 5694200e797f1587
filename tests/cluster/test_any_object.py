"""Objects of the kinds that are not watched, from their JSON to the world and through a snapshot."""

import json

import pytest

from bot.cluster.decode import Decoder
from bot.cluster.snapshot.writing import snapshot_files, write_snapshot
from bot.model.base import HUB, ObjectRef, Owner
from bot.model.objects import Lookup, Presence
from bot.model.world import World
from bot.text.redaction import Redactor
from tests.cluster import samples
from tests.cluster.support import SNAPSHOTS, opened

PLATFORMS = SNAPSHOTS.parent / "platforms"


def site(**parts):
    metadata = {"name": "web", "namespace": "shop", "generation": 3} | parts.pop("metadata", {})
    return {"apiVersion": "example.org/v1", "kind": "Site", "metadata": metadata, **parts}


@pytest.mark.parametrize(
    ("status", "observed"),
    [
        ({"observedGeneration": 2}, 2),
        ({"observedGeneration": "2"}, 2),
        ({"observedGeneration": "7d9f6c"}, None),
        ({"conditions": [{"type": "Ready", "observedGeneration": 1}, {"type": "Seen", "observedGeneration": 2}]}, 2),
        ({"conditions": {"ready": True}}, None),
        ("Ready", None),
    ],
)
def test_the_observed_generation_is_read_wherever_an_operator_writes_it(status, observed):
    for document in (site(status=status), json.dumps(site(status=status)).encode()):
        found = Decoder(Redactor()).api_object(document)
        assert (found.generation, found.observed_generation) == (3, observed)


def test_every_owner_is_kept_with_its_group_and_the_controller_first():
    owners = [
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings", "uid": "1"},
        {"apiVersion": "example.org/v1", "kind": "Shop", "name": "acme", "uid": "2", "controller": True},
    ]
    found = Decoder(Redactor()).api_object(site(metadata={"ownerReferences": owners}))
    assert found.owners == (Owner("example.org", "Shop", "acme", "2"), Owner("", "ConfigMap", "settings", "1"))


def test_neither_a_secret_nor_an_unlisted_field_is_kept():
    decoder = Decoder(Redactor())
    kept = repr([decoder.api_object(samples.SECRET), decoder.api_object(site(spec={"admin": "a-secret-value"}))])
    assert "Secret" in kept and "a-secret-value" not in kept


def test_a_snapshot_keeps_objects_and_the_reasons_why_others_were_not_read(tmp_path):
    world, namespace = opened(PLATFORMS / "knative-revision-failed").world, "kiosks-tenant-b"
    world.put_lookup(HUB, ObjectRef("example.org", "Site", namespace, "web"), Lookup(Presence.FORBIDDEN, None, "sites"))
    write_snapshot(tmp_path, snapshot_files(world, {}, Redactor()))
    copy = opened(tmp_path).world
    assert copy.objects(HUB, namespace).lookups == world.objects(HUB, namespace).lookups
    service = copy.lookup(HUB, ObjectRef("serving.knative.dev", "Service", namespace, "web")).object
    assert service.items("status.traffic") == [
        {"revisionName": "web-00001", "percent": "100", "latestRevision": "true"}
    ]


def test_an_object_that_was_not_read_is_never_taken_for_absent():
    ref = ObjectRef("example.org", "Site", "shop", "web")
    assert World().lookup(HUB, ref).presence is Presence.PENDING
    assert opened(PLATFORMS / "node-lost").world.lookup(HUB, ref).presence is Presence.UNREADABLE


def test_an_owner_without_a_namespace_is_found_from_that_of_its_dependent():
    world = opened(PLATFORMS / "node-lost").world
    assert world.lookup(HUB, ObjectRef("", "Node", "quarries-tenant-a", "node-2")).object.name == "node-2"
