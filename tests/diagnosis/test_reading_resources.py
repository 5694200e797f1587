"""When custom resources and nested apps are read, and which apps are diagnosed again, as a live cluster changes."""

import pytest
from msgspec.structs import replace

from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.policy import Policy
from bot.diagnosis.tenant import assess
from bot.model.base import HUB, Kind
from bot.model.objects import ObjectRequest
from tests.cluster.support import opened
from tests.demo.recording import FIXTURES


class Live:
    """A recording as a live world, whose custom resources arrive only when they are asked for."""

    def __init__(self, name):
        self.world = opened(FIXTURES / "platforms" / name).world
        self.now, self.world.taken_at = self.world.taken_at, None
        self.stored = {
            ref: known for objects in self.world.namespaces.values() for ref, known in objects.lookups.items()
        }
        for objects in self.world.namespaces.values():
            objects.lookups.clear()
        self.diagnoser, self.asked = Diagnoser(Policy()), []

    def verdicts(self):
        result = self.diagnoser.diagnose(self.world, self.now)
        self.asked += [want for want in result.wants if isinstance(want, ObjectRequest)]
        return [tenant.verdict for tenant in result.report.tenants()]

    def settled(self):
        for _ in range(5):
            self.verdicts()
            while self.asked:
                want = self.asked.pop(0)
                since = max(want.since, self.world.lookup(HUB, want.ref).since)
                self.world.put_lookup(HUB, want.ref, replace(self.stored[want.ref], since=since))
        return self.verdicts()


def test_nothing_is_current_before_its_owners_are_read_and_a_healthy_tenant_is_not_polled():
    live = Live("operator-statefulset-crashes")
    assert live.verdicts() == ["unknown", "unknown"]
    assert live.settled() == ["current", "behind"]
    live.asked.clear()
    live.now += 3600
    live.world.changes.everything = True
    live.verdicts()
    assert [want for want in live.asked if want.ref.namespace.endswith("-a")] == []


def test_a_healthy_tenant_is_not_diagnosed_again_once_its_resource_is_read(monkeypatch):
    live, diagnosed, real = Live("operator-statefulset-crashes"), [], assess.assess
    assert live.settled() == ["current", "behind"]
    monkeypatch.setattr(assess, "assess", lambda *given: diagnosed.append(given[1].name[-8:]) or real(*given))
    live.now += 60
    live.verdicts()
    assert diagnosed == ["tenant-b"]


@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
def test_what_was_read_before_a_sync_applied_it_proves_nothing_even_in_the_same_second(phase):
    live = Live("operator-has-not-acted")
    app = live.world.apps["argocd/florists-tenant-a"]
    began = replace(app.operation, phase="Running", started=live.now, finished=None, tasks=())
    live.world.put(HUB, Kind.APPLICATION, replace(app, operation=began))
    assert live.settled()[0] == "current"

    (site,) = (ref for ref in live.stored if ref.namespace == app.destination_namespace)
    live.stored[site] = replace(live.stored[site], object=replace(live.stored[site].object, generation=3))
    applied = replace(
        began, phase=phase, tasks=app.operation.tasks, finished=live.now if phase == "Succeeded" else None
    )
    live.world.put(HUB, Kind.APPLICATION, replace(app, operation=applied))
    assert (live.verdicts()[0], live.settled()[0]) == ("unknown", "behind")


def test_a_change_to_a_nested_app_or_its_pods_diagnoses_only_its_tenant_again(monkeypatch):
    live, diagnosed, real = Live("nested-application-image-missing"), [], assess.assess
    child = live.world.other_apps["argocd/marinas-tenant-a-web"]
    parent = live.world.apps["argocd/marinas-tenant-a"]
    live.world.put(HUB, Kind.APPLICATION, replace(parent, destination_namespace="argocd"))
    assert live.settled() == ["current", "behind"]
    monkeypatch.setattr(assess, "assess", lambda *given: diagnosed.append(given[1].name) or real(*given))

    live.world.put_other_app(child.key, replace(child, sync_status="OutOfSync"))
    assert live.verdicts()[0] == "behind"
    (pod,) = live.world.objects(HUB, child.destination_namespace).pods
    live.world.remove(HUB, Kind.POD, child.destination_namespace, pod)
    assert live.verdicts()[0] == "down"
    assert diagnosed == [parent.name, child.name] * 2
