"""A recorded cluster's objects come and go in any order. Following each change must give what a whole pass gives."""

import random
from functools import partial

import pytest

from bot.diagnosis import affected_apps
from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.model.base import Kind
from bot.model.world import World
from tests.cluster.support import opened
from tests.demo.recording import FIXTURES

pytestmark = pytest.mark.io

RECORDINGS = sorted(path.parent for path in FIXTURES.glob("*/*/objects.json"))
ARGOCD_KINDS = (Kind.APPLICATION_SET, Kind.APPLICATION, Kind.APP_PROJECT)


def empty_like(recorded):
    """It has Argo CD's objects, and nothing yet in any namespace."""
    world = World()
    for name in ("sets", "apps", "other_apps", "projects", "coverages"):
        getattr(world, name).update(getattr(recorded, name))
    return world


def arrivals_and_departures(recorded):
    for (cluster, namespace), objects in recorded.namespaces.items():
        for kind in (kind for kind in Kind if kind not in ARGOCD_KINDS):
            for record in recorded.records(cluster, kind, namespace):
                yield (
                    partial(World.put, cluster=cluster, kind=kind, record=record),
                    partial(World.remove, cluster=cluster, kind=kind, namespace=namespace, name=record.name),
                )
        for ref, lookup in objects.lookups.items():
            put = partial(World.put_lookup, cluster=cluster, ref=ref)
            yield partial(put, lookup=lookup), partial(put, lookup=None)
        for log in objects.logs.values():
            yield partial(World.put_log, log=log), partial(World.remove_log, log=log)


def check(folder, seed, monkeypatch):
    recorded, chance = opened(folder).world, random.Random(seed)
    pairs = list(arrivals_and_departures(recorded))
    changes = [change for side in (0, 1) for change in chance.sample([pair[side] for pair in pairs], len(pairs))]
    followed, whole = [(empty_like(recorded), Diagnoser(Policy())) for _ in range(2)]

    def tenants(world, diagnoser, shared_from):
        monkeypatch.setattr(affected_apps, "MANY_APPS", shared_from)
        return list(diagnoser.diagnose(world, recorded.taken_at).report.tenants())

    def anything(world):
        world.changes.everything = True

    # A second diagnosis knows what the first has named, so both begin with two.
    for change in [anything, anything, *changes]:
        change(followed[0])
        change(whole[0])
        anything(whole[0])
        assert tenants(*followed, shared_from=1) == tenants(*whole, shared_from=1000), change


@pytest.mark.parametrize("folder", RECORDINGS, ids=lambda folder: folder.name)
def test_no_change_in_a_shared_namespace_is_missed(folder, monkeypatch):
    check(folder, 1, monkeypatch)
