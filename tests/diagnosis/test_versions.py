import pytest

from bot.diagnosis.kubernetes.images import VERSION_LABEL, parse, version_of
from bot.model.argocd import Resource, Source
from bot.model.base import HUB, Kind
from bot.model.evidence import Desired, DesiredRef, DesiredWorkload, Probe, ProbeRef, ProbeResult
from bot.model.workloads import Container, ContainerStatus, EndpointSlice, ImageVolume, Run, Service, Template
from bot.model.world import Coverage
from tests.diagnosis.scenes import NEW, OLD, START, Scene, outline, template

DIGEST = "sha256:" + "ab" * 32
SITE, MESH = Container("site", "site:2"), Container("mesh", "mesh:9")


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("site", ("docker.io", "latest", "")),
        ("team/site:1", ("docker.io", "1", "")),
        ("localhost:5000/site", ("localhost:5000", "latest", "")),
        (f"registry.example.org/site:1@{DIGEST}", ("registry.example.org", "1", DIGEST)),
        (f"site@{DIGEST}", ("docker.io", "", DIGEST)),
    ],
)
def test_references(reference, expected):
    assert parse(reference) == expected


@pytest.mark.parametrize(
    ("spec", "labels", "choice", "expected"),
    [
        pytest.param(Template((MESH, SITE)), {}, "", "2", id="injected first"),
        pytest.param(Template((MESH, SITE), default_container="mesh"), {}, "", "9", id="default container"),
        pytest.param(Template((MESH, SITE), default_container="none"), {}, "", "2", id="default that is not there"),
        pytest.param(Template((MESH, SITE)), {}, "container:mesh", "9", id="chosen container"),
        pytest.param(Template((SITE,)), {"build": "77"}, "label:build", "77", id="chosen label"),
        pytest.param(Template((SITE,), (ImageVolume("v", "code:3", ("site",)),)), {}, "", "3", id="code volume"),
        pytest.param(Template((SITE,), (ImageVolume("models", "m:3", ("site",)),)), {}, "", "2", id="data volume"),
        pytest.param(Template((MESH, SITE), (ImageVolume("v", "f:3", ("mesh",)),)), {}, "", "2", id="sidecar's volume"),
        pytest.param(
            Template((Container("site", f"site@{DIGEST}"),)), {VERSION_LABEL: "4"}, "", "4", id="digest, label"
        ),
        pytest.param(Template((Container("site", f"site@{DIGEST}"),)), {}, "", DIGEST[:19], id="digest alone"),
    ],
)
def test_the_version_comes_from_the_right_place(spec, labels, choice, expected):
    assert version_of(spec, labels, Template((SITE,)), "web", choice).name == expected


def test_a_rollback_to_a_lower_tag_is_current():
    scene = Scene()
    scene.pod("a", "1.0.0", spec=template("0.1.0"))
    assert (scene.tenant("a").verdict, scene.tenant("a").serving) == ("current", (("0.1.0", 1),))


def test_scaled_to_zero_is_not_down():
    scene = Scene()
    scene.world.remove(HUB, Kind.POD, "a", "web-1.0.0-0")
    scene.workload("a", "1.0.0", replicas=0, total=0, updated=0, ready=0, available=0)
    assert (scene.tenant("a", 3600).verdict, scene.look().state) == ("current", "complete")


def test_only_pods_in_the_endpoints_serve():
    scene = Scene()
    scene.pod("a", "1.0.0", 1)
    scene.pod("a", "1.0.0", 2, deleted=START + 30)
    scene.put(Kind.ENDPOINT_SLICE, EndpointSlice("web-x", "a", service="web", ready=("web-1.0.0-0", "web-1.0.0-2")))
    assert [pod.role for pod in scene.tenant("a").workloads[0].pods] == ["serving", "starting", "draining"]


def test_a_service_that_selects_nothing_means_down_whatever_is_ready():
    scene = Scene()
    scene.put(Kind.SERVICE, Service("web", "a", selector={"app": "wbe"}))
    assert scene.tenant("a").verdict == "down"
    assert outline(scene.look(180)) == ("attention", None, "", [("a", "nothing_serving")])


@pytest.mark.parametrize("kind", [Kind.SERVICE, Kind.ENDPOINT_SLICE, Kind.JOB, Kind.STATEFUL_SET])
def test_an_outage_does_not_end_because_a_kind_was_given_up(kind):
    scene = Scene()
    scene.put(Kind.SERVICE, Service("web", "a", selector={"app": "wbe"}))
    scene.look()
    scene.look(180)
    scene.world.cover(HUB, kind, Coverage.STALE, "a")
    scene.world.remove(HUB, Kind.SERVICE, "a", "web")
    assert (scene.tenant("a").sight, scene.tenant("a").verdict) == ("stale", "unknown")
    assert [finding.cause for finding in scene.look().findings] == ["nothing_serving", "cannot_see"]
    assert scene.tenant("b").sight == "full"


def test_endpoints_that_may_no_longer_be_read_do_not_make_the_next_pods_look_down():
    scene = Scene()
    scene.put(Kind.ENDPOINT_SLICE, EndpointSlice("web-x", "a", service="web", ready=("web-1.0.0-0",)))
    scene.world.cover(HUB, Kind.ENDPOINT_SLICE, Coverage.FORBIDDEN)
    scene.commit()
    scene.finish("a")
    scene.finish("b")
    assert (scene.tenant("a").sight, scene.tenant("a").verdict) == ("stale", "unknown")
    assert scene.tenant("b").verdict == "current"  # None of its endpoints was ever read, so its selector decides.


@pytest.mark.parametrize("kind", [Kind.ROLLOUT, Kind.ANALYSIS_RUN])
def test_stale_argo_rollouts_concern_only_the_tenants_that_use_them(kind):
    scene = Scene()
    scene.app("a", resources=(Resource("Rollout", "web", "a", "argoproj.io", "Synced"),))
    scene.world.cover(HUB, kind, Coverage.STALE)
    assert (scene.tenant("a").sight, scene.tenant("b").sight) == ("stale", "full")


@pytest.mark.parametrize("coverage", [Coverage.STALE, Coverage.FORBIDDEN])
@pytest.mark.parametrize("kind", [Kind.APPLICATION, Kind.APPLICATION_SET])
def test_nobody_is_current_once_argo_cds_objects_can_no_longer_be_read(kind, coverage):
    scene = Scene()
    assert (scene.tenant("a").verdict, scene.look().state) == ("current", "complete")
    scene.reconciles = False
    scene.world.cover(HUB, kind, coverage)
    assert (scene.tenant("a").verdict, scene.look().state) == ("unknown", "unknown")
    assert [finding.cause for finding in scene.look(3600).findings] == ["cannot_see"]


def test_a_workload_that_argo_cd_has_and_the_cluster_lacks_is_unknown():
    scene = Scene()
    scene.app("a", resources=(Resource("Deployment", "elsewhere", "a", "apps", "Synced"),))
    assert (scene.tenant("a").verdict, scene.look().state) == ("unknown", "unknown")


def test_a_crashing_pod_is_not_believed_while_it_is_ready_for_a_moment():
    scene = Scene().at_b()
    scene.applied("b", health="Healthy")
    scene.workload("b", "1.1.0")
    crash = Run(1, started=START - 45, finished=START - 40)
    scene.pod(
        "b", "1.1.0", created=START - 200, status=ContainerStatus("web", True, 4, running_since=START, previous=crash)
    )
    scene.world.remove(HUB, Kind.POD, "b", "web-1.0.0-0")
    assert scene.tenant("b").progress == "moving"
    assert scene.tenant("b", 60).progress == "done"


@pytest.mark.parametrize(
    ("tag", "answer", "agrees"),
    [
        ("1.0.0", "v1.0.0", True),
        ("1.0.0-alpine", "1.0.0", True),
        ("1.0", "1.0.7", True),
        ("main-1a2b3c4", "1a2b3c4d5e6f", True),
        ("release-v1.2.0", "v1.2.0", True),
        ("1.2.0", "shop v1.2.0", True),
        ("1.2-alpine", "1.2.7", True),
        ("1.2.0-alpine", "1.2.0+build5", True),
        ("main-1a2b3c4", "main", True),
        ("stable", "1.0.0", True),
        ("1.0.0", "", True),
        ("1.0.0", "0.9.0", False),
        ("1.0.1", "1.0.10", False),
        ("1.0.0", "1.0.0-rc1", False),
        ("1.2-alpine", "1.20.7", False),
        ("release-v1.2.0", "release v1.3.0", False),
        ("1.2.0-build5", "1.2.0+build6", False),
    ],
)
def test_a_pod_that_answers_differently_from_its_image_is_a_finding(tag, answer, agrees):
    scene = Scene()
    scene.pod("a", "1.0.0", spec=template(tag))
    scene.app("a", annotations={"probe": "8080/version json:build.version"})
    scene.look()
    (want,) = scene.wants
    assert want == ProbeRef(HUB, "a", "web-1.0.0-0", "", Probe("8080", "/version", "json", "build.version"))
    scene.world.put_answer(want, ProbeResult(START, answer))
    assert [found.cause for found in scene.look().findings] == ([] if agrees else ["version_mismatch"])


def test_pods_of_a_floating_tag_are_said_to_disagree_with_each_other():
    scene = Scene()
    scene.app("a", annotations={"probe": "8080/version"})
    for number in range(2):
        scene.pod("a", "1.0.0", number, spec=template("latest"))
    scene.look()
    for want, answer in zip(scene.wants, ("1.0.0", "1.1.0"), strict=True):
        scene.world.put_answer(want, ProbeResult(START, answer))
    (found,) = scene.look().findings
    assert found.summary == "Deployment/web has pods that answer 1.0.0 and 1.1.0, although their image is latest."


def test_the_wanted_version_follows_the_setting_where_the_pods_cannot_be_seen():
    scene = Scene(ask_argocd=True, version_from="label:build")
    scene.commit(tenants="c")
    scene.app("c", cluster=None, destination="spoke")
    wanted = (DesiredWorkload("Deployment", "c", "web", template("8.3"), {"build": "77"}),)
    scene.world.put_desired("argocd/c", Desired(NEW, wanted))
    assert scene.tenant("c").wanted_version == "77"


@pytest.mark.parametrize(
    ("revision", "shown"),
    [
        (NEW[0], "2222222"),
        (DIGEST, "sha256:abababababab"),
        ("2.14.0-nightly.20260101", "2.14.0-nightly.20260101"),
        ("2.14.0-nightly.20260101.feature-checkout", "2.14.0-nightly.20260101.feature-checkout"),
    ],
    ids=["commit", "digest", "chart", "chart as long as a commit"],
)
def test_only_a_hash_is_abbreviated_in_a_finding(revision, shown):
    scene = Scene()
    scene.app("a", revisions=(revision,), sync_status="OutOfSync")
    scene.entry("a", "Healthy", (revision,))
    assert scene.look(180).findings[0].summary.endswith(f"It never synced {shown}.")


def test_the_wanted_version_is_shown_only_for_the_wanted_commit():
    scene = Scene(ask_argocd=True)
    scene.commit(tenants="c")
    wanted = (DesiredWorkload("Deployment", "c", "web", template("1.1.0"), {}),)
    scene.world.put_desired("argocd/c", Desired(OLD, wanted))
    assert scene.tenant("c").wanted_version == ""
    assert scene.wants == [DesiredRef("argocd", "c", NEW)]
    scene.world.put_desired("argocd/c", Desired(NEW, wanted, "Raise the site"))
    assert (scene.tenant("c").wanted_version, scene.tenant("c").commit_subject) == ("1.1.0", "Raise the site")


@pytest.mark.parametrize(
    ("repository", "link"),
    [
        ("git@github.com:team/sites.git", "https://github.com/team/sites/compare/{old}...{new}"),
        ("ssh://git@gitlab.example.org:2222/a/b/c.git", "https://gitlab.example.org/a/b/c/-/compare/{old}...{new}"),
        ("https://bitbucket.org/team/sites", "https://bitbucket.org/team/sites/branches/compare/{new}%0D{old}"),
        (
            "git@ssh.dev.azure.com:v3/o/p/r",
            "https://dev.azure.com/o/p/_git/r/branchCompare?baseVersion=GC{old}&targetVersion=GC{new}",
        ),
        ("https://git.example.org/sites", ""),
    ],
)
def test_compare_links(repository, link):
    scene = Scene()
    scene.commit()
    scene.app("a", sources=(Source(repository),))
    assert scene.tenant("a").compare_url == link.format(old=OLD[0], new=NEW[0])
