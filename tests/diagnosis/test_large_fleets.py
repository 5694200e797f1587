"""The diagnoser skips work that cannot change the report. These compare it with one that skips nothing."""

import random

import pytest
from msgspec.structs import replace

from bot.diagnosis import affected_apps, sets
from bot.diagnosis.engine import Diagnoser
from bot.diagnosis.kubernetes import images
from bot.diagnosis.kubernetes.owners import ROLLOUT_HASH, OwnerIndex
from bot.diagnosis.policy import Policy
from bot.diagnosis.tenant import assess
from bot.model.argocd import App, AppSet, Operation, Resource
from bot.model.base import HUB, Condition, Kind, ObjectRef
from bot.model.causes import Cause
from bot.model.evidence import Log, Probe, ProbeRef, ProbeResult, runs
from bot.model.objects import ApiObject, Lookup, ObjectRequest, Presence
from bot.model.report import Visibility
from bot.model.workloads import ContainerStatus, EndpointSlice, Job, Pod, ReplicaSet, Run, Service, Workload
from bot.model.world import Coverage, World
from tests.diagnosis.scenes import START, Scene, hook_task, template

pytestmark = pytest.mark.io

GROUP = "example.org"
NAMES = [f"t{number}" for number in range(12)]


def shared_namespace():
    """All tenants share a namespace. Every other one has its Deployment made by an operator, through a Part."""
    world = World()
    for kind in Kind:
        world.cover(HUB, kind, Coverage.FRESH)
    world.put(HUB, Kind.APPLICATION_SET, AppSet("sites", "argocd"))
    for number, name in enumerate(NAMES):
        declared = (
            Resource("Site", f"{name}-site", "all", GROUP, "Synced")
            if number % 2
            else Resource("Deployment", f"{name}-web")
        )
        resources = (declared, Resource("Service", f"{name}-svc", "all"))[: 1 + bool(number % 3)]
        operation = Operation("Running", started=START, tasks=(hook_task(name=f"{name}-setup"),))
        owner = {"owner_kind": "ApplicationSet", "owner_name": "sites"}
        app = App(name, "argocd", destination_namespace="all", resources=resources, operation=operation, **owner)
        world.put(HUB, Kind.APPLICATION, app)
        for kind, record in objects(name, random.Random(number)):
            world.put(HUB, kind, record)
        for kind in ("Site", "Part"):
            put_custom(world, name, kind, random.Random(number))
    return world


def put_custom(world, name, kind, chance):
    owner = {"owner_group": GROUP, "owner_kind": "Site", "owner_name": f"{name}-site"} if kind == "Part" else {}
    fields = {"status.observedGeneration": chance.choice("122")}
    found = ApiObject(
        f"{name}-{kind.lower()}", "all", api_version=f"{GROUP}/v1", kind=kind, generation=2, fields=fields, **owner
    )
    world.put_lookup(HUB, found.ref, Lookup(Presence.FOUND, found, since=START))


def objects(name, chance):
    def owned(kind, by):
        return {"owner_kind": kind, "owner_name": f"{name}-{by}"}

    labels, version = {"app": name}, chance.choice(["1.0.0", "1.1.0"])
    web = Workload(f"{name}-web", "all", template=template(version), template_labels=labels, **owned("Part", "part"))
    web = replace(web, owner_group=GROUP)
    pod = Pod(f"{name}-pod", "all", labels=labels, spec=template(version), **owned("ReplicaSet", "rs"))
    run = Pod(f"{name}-run", "all", spec=template(version), **owned("Job", "setup"))
    return [
        (Kind.DEPLOYMENT, web),
        (Kind.REPLICA_SET, ReplicaSet(f"{name}-rs", "all", revision=chance.randrange(2), **owned("Deployment", "web"))),
        (Kind.POD, replace(pod, ready=chance.random() < 0.8)),
        (Kind.SERVICE, Service(f"{name}-svc", "all", selector=chance.choice([labels, {"app": "t0"}]))),
        (
            Kind.ENDPOINT_SLICE,
            EndpointSlice(name, "all", service=f"{name}-svc", ready=(pod.name,) * chance.randrange(2)),
        ),
        (Kind.JOB, Job(f"{name}-setup", "all", conditions=(Condition("Failed"),) * chance.randrange(2))),
        (Kind.POD, replace(run, statuses=(ContainerStatus("web", ended=Run(chance.randrange(1, 4))),))),
    ]


def change(world, chance):
    name, roll = chance.choice(NAMES), chance.random()
    made = objects(name, chance)
    kind, record = chance.choice(made)
    if roll < 0.1:
        world.remove(HUB, kind, "all", record.name)
    elif roll < 0.2:
        ((ref, _),) = runs(HUB, made[-1][1])
        world.put_log(Log(ref, START, f"error {roll}", "error", exit_code=1))
    elif roll < 0.3:
        world.put_answer(ProbeRef(HUB, "all", f"{name}-pod", "", Probe("80", "/")), ProbeResult(START, str(roll)))
    elif roll < 0.33:
        world.cover(HUB, Kind.POD, chance.choice([Coverage.FORBIDDEN, None, None]), "all")
    elif roll < 0.43:
        put_custom(world, name, chance.choice(["Site", "Part"]), chance)
    else:
        world.put(HUB, kind, record)


def calls(monkeypatch, module, name):
    seen, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: seen.append(arguments) or real(*arguments))
    return seen


@pytest.mark.parametrize("seed", range(6))
def test_in_a_shared_namespace_no_change_is_missed(seed, monkeypatch):
    def facts(world, diagnoser):
        report = diagnoser.diagnose(world, START).report
        tenants = [(t.workloads, t.hooks, t.verdict, t.sight, t.doubt) for t in report.tenants()]
        return tenants, {finding.excerpt for finding in report.rollouts[0].findings}

    world, twin, diagnoser, thorough = shared_namespace(), shared_namespace(), Diagnoser(Policy()), Diagnoser(Policy())
    for turn in range(150):
        for each in (world, twin):
            chance = random.Random(seed * 1000 + turn)
            for _ in range(1 + seed % 3):
                change(each, chance)
        twin.changes.everything = True
        with monkeypatch.context() as patch:
            patch.setattr(affected_apps, "MANY_APPS", len(NAMES) + 1)
            expected = facts(twin, thorough)
        assert facts(world, diagnoser) == expected, turn


def test_in_a_shared_namespace_a_new_service_costs_a_look_at_the_tenant_that_it_selects(monkeypatch):
    world, diagnoser = shared_namespace(), Diagnoser(Policy())
    diagnoser.diagnose(world, START)
    diagnosed, indexed = calls(monkeypatch, assess, "assess"), calls(monkeypatch, OwnerIndex, "__init__")
    world.put(HUB, Kind.SERVICE, Service("metrics", "all", selector={"app": "t4"}))
    world.put(HUB, Kind.ENDPOINT_SLICE, EndpointSlice("metrics-x", "all", service="metrics", ready=("t4-pod",)))
    diagnoser.diagnose(world, START)
    assert ([app.name for _, app, *_ in diagnosed], indexed) == (["t4"], [])


def test_in_a_shared_namespace_only_the_owner_of_a_pod_is_diagnosed_again(monkeypatch):
    world, diagnoser = shared_namespace(), Diagnoser(Policy())
    diagnoser.diagnose(world, START)
    diagnosed = calls(monkeypatch, assess, "assess")
    world.remove(HUB, Kind.POD, "all", "t3-pod")
    diagnoser.diagnose(world, START)
    assert [app.name for _, app, *_ in diagnosed] == ["t3"]


def under_unread_part(name, version):
    owner = {"owner_group": GROUP, "owner_kind": "Part", "owner_name": f"{name}-part"}
    return Workload(name, "all", template=template(version), replicas=1, **owner)


def test_in_a_shared_namespace_the_unread_owner_of_a_new_workload_is_asked_for():
    world, diagnoser = shared_namespace(), Diagnoser(Policy())
    diagnoser.diagnose(world, START)
    world.put(HUB, Kind.DEPLOYMENT, under_unread_part("new", "2.0.0"))
    assert ObjectRequest(HUB, ObjectRef(GROUP, "Part", "all", "new-part")) in diagnoser.diagnose(world, START).wants


def test_in_a_shared_namespace_an_app_does_not_look_at_each_neighbours_images(monkeypatch):
    world = shared_namespace()
    for name in NAMES:
        running = tuple(images.references(template("2.0.0")))
        world.put(HUB, Kind.APPLICATION, replace(world.apps[f"argocd/{name}"], images=running))
    for number in range(1000):
        world.put(HUB, Kind.DEPLOYMENT, under_unread_part(f"w{number}", "1.0.0" if number else "2.0.0"))
    looks = calls(monkeypatch, images, "references")
    doubts = [tenant.doubt for tenant in Diagnoser(Policy()).diagnose(world, START).report.tenants()]
    assert "Part/w0-part is being read" in {doubt.reason for doubt in doubts if doubt}
    assert len(looks) < 3000


def test_an_app_that_is_reconciled_as_the_hub_is_lost_is_not_left_current():
    scene = Scene()
    scene.look()
    scene.now += 180
    scene.world.cover(HUB, Kind.APPLICATION, Coverage.STALE)
    assert {tenant.sight for tenant in scene.look().tenants} == {Visibility.STALE}


def test_services_are_found_by_their_selectors():
    world = World()
    selectors = {"one": {"app": "a"}, "two": {"app": "a", "tier": "db"}, "canary": {"app": "b", ROLLOUT_HASH: "x"}}
    for name, selector in selectors.items():
        world.put(HUB, Kind.SERVICE, Service(name, "all", selector=selector))
    owners = OwnerIndex(world, HUB, "all")
    assert [service.name for service in owners.services({"app": "a", "tier": "web"}, {"app": "a"})] == ["one"]
    assert {service.name for service in owners.services({"app": "a", "tier": "db"}, {"app": "b"})} == set(selectors)


def test_a_reconcile_that_changes_nothing_costs_no_pass_over_the_set(monkeypatch):
    scene = Scene()
    before = scene.look()
    passes = calls(monkeypatch, sets, "rollout")
    assert scene.look(after=180) is before
    assert passes == []


def test_a_controller_that_stops_and_comes_back_is_still_noticed():
    scene = Scene()
    scene.look(after=1000)
    scene.reconciles = False
    assert scene.look(after=1000).findings == ()
    assert [finding.cause for finding in scene.look(after=201).findings] == [Cause.CONTROLLER_STALLED]
    scene.reconciles = True
    assert scene.look().findings == ()


def test_a_cluster_that_fails_costs_one_look_at_its_own_tenants(monkeypatch):
    scene = Scene()
    scene.reconciles = False
    for kind in Kind:
        scene.world.cover("spoke", kind, Coverage.FRESH)
    scene.app("c", cluster="spoke")
    scene.look()
    diagnosed = calls(monkeypatch, assess, "assess")
    for kind in (Kind.POD, Kind.JOB, Kind.REPLICA_SET):
        scene.world.cover("spoke", kind, Coverage.STALE)
        assert scene.tenant("c").sight is Visibility.STALE
    assert [app.name for _, app, *_ in diagnosed] == ["c"]
    for kind in (Kind.POD, Kind.JOB, Kind.REPLICA_SET):
        scene.world.cover("spoke", kind, Coverage.FRESH)
    assert scene.tenant("c").sight is Visibility.FULL
