import json
import subprocess
import tomllib

import pytest
import yaml
from pydantic import SecretStr

from bot.cluster.kinds import RESOURCES
from bot.settings import load_settings
from bot.settings.model import Settings
from tests.deploy.chart import CHART, DEPLOY, HelmError, grants, helm, of_kind, one, render
from tests.lab.programs import program

pytestmark = pytest.mark.lab

EXAMPLES = sorted(path.name.removesuffix("-values.yaml") for path in (CHART / "ci").iterdir())


@pytest.fixture
def settings_of(monkeypatch, tmp_path):
    def load(objects):
        monkeypatch.chdir(tmp_path)
        for name, value in one(objects, "ConfigMap")["data"].items():
            monkeypatch.setenv(name, value)
        return load_settings()

    return load


def pod_of(objects):
    return one(objects, "Deployment")["spec"]["template"]["spec"]


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_lints_and_gives_valid_settings(example, settings_of):
    helm("lint", "--strict", CHART, "--values", CHART / "ci" / f"{example}-values.yaml")
    objects = render(example)
    settings = settings_of(objects)
    assert settings.problems == ()
    assert settings.slack_channel == "#rollouts"
    assert settings.http_port == pod_of(objects)["containers"][0]["ports"][0]["containerPort"]


def test_settings_arrive_as_they_were_meant(settings_of):
    values = r"""
    settings:
      remind_after: off
      grace: 0
      stall_after: 600
      most_objects: 2000000
      argocd_insecure: true
      channels: ["#web", C0123ABCD]
      log_users: []
      exclude: null
      owners: {web: S0123ABCD}
      redact_patterns: ['\bLIC-\d{2,3}\b', '<key>\w+', 'a$$(HOME)|x,y']
    """
    settings = settings_of(render("production", values))
    assert (settings.remind_after, settings.grace, settings.stall_after) == (0, 0, 600)
    assert (settings.most_objects, settings.argocd_insecure) == (2_000_000, True)
    assert (settings.channels, settings.owners) == (("#web", "C0123ABCD"), {"web": "S0123ABCD"})
    assert (settings.routes[0].sets, settings.channel_rules[0].versions_only) == (("shop-*",), True)
    assert settings.redactor().clean("LIC-123 <key>abc x,y") == "[redacted] [redacted] [redacted]"
    assert settings.problems == ()


def test_the_bot_is_told_its_pods_memory_limit_unless_it_is_given_another(settings_of):
    def told(objects):
        env = pod_of(objects)["containers"][0]["env"]
        return [variable["valueFrom"] for variable in env if variable["name"] == "STEPWATCH_MEMORY_LIMIT"]

    assert told(render("single")) == [{"resourceFieldRef": {"resource": "limits.memory"}}]
    given = render("single", "settings: {memory_limit: 1Gi}")
    assert (told(given), settings_of(given).memory_limit) == ([], 2**30)


def test_the_schema_knows_every_setting_that_is_no_secret():
    schema = yaml.safe_load((CHART / "values.schema.json").read_text())
    owned = {"kubeconfig", "context", "namespaces", "argocd_namespaces", "store_path", "http_host", "http_port"}
    plain = {name for name, field in Settings.model_fields.items() if field.annotation is not SecretStr}
    assert set(schema["properties"]["settings"]["properties"]) == plain - owned


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("replicas: 2", "redis.enabled"),
        ("replicaCount: 2", "replicaCount"),
        ("image: {repository: ''}", "image.repository"),
        ("settings:\n  slack_channel: #rollouts", "in quotes"),
        ("settings: {stall_afer: 5m}", "stall_afer"),
        ("settings: {slack_bot_token: xoxb-1}", "slack_bot_token"),
        ("redis: {url: 'redis://redis:6379'}", "redis.enabled"),
        ("redis: {enabled: true, url: 'redis://:hunter2@redis:6379'}", "redis/url"),
        ("serviceAccount: {create: false}", "serviceAccount.name"),
        ({"watch": {"namespaces": [f"n{number}" for number in range(51)]}}, "watch/namespaces"),
        ("watch: {namespaces: ['sites-*']}", "watch/namespaces"),
    ],
)
def test_values_that_cannot_work_are_refused_by_name(values, named):
    with pytest.raises(HelmError, match=named):
        render("single", values)


def test_the_roles_grant_what_is_read_and_nothing_more():
    read = {(resource.group, resource.plural, verb) for resource in RESOURCES.values() for verb in ("list", "watch")}
    read |= {("", "events", "list"), ("", "pods", "get"), ("", "pods/log", "get")}
    read |= {("", plural, "get") for plural in ("persistentvolumeclaims", "persistentvolumes", "namespaces")}
    read |= {("networking.k8s.io", "ingresses", "get"), ("autoscaling", "horizontalpodautoscalers", "get")}
    read |= {("policy", "poddisruptionbudgets", "get"), ("batch", "cronjobs", "get")}
    read |= {("argoproj.io", "experiments", "get")}
    assert grants(of_kind(render(), "ClusterRole")) == read
    probing = render("single", "rbac: {podProxy: true}")
    assert grants(of_kind(probing, "ClusterRole")) == read | {("", "pods/proxy", "get")}
    custom = render("single", "rbac: {readGroups: [cert-manager.io, 'y']}")
    groups = {(group, "*", verb) for group in ("cert-manager.io", "y") for verb in ("get", "list")}
    assert grants(of_kind(custom, "ClusterRole")) == read | groups


@pytest.mark.parametrize("group", ["", "*", "*.example.org", " ", None, 'a", "'])
@pytest.mark.parametrize("flags", [(), ("--skip-schema-validation",)])
def test_no_read_group_can_grant_secrets(group, flags):
    values = json.dumps({"rbac": {"readGroups": ["cert-manager.io", group]}})
    with pytest.raises(HelmError, match="readGroups"):
        helm("template", CHART, "-f", CHART / "ci" / "single-values.yaml", "-f", "-", *flags, stdin=values)


@pytest.mark.parametrize(
    "watch",
    [
        {"namespaces": ["a", "123"]},
        {"namespaces": ["a", "argocd"], "argocdNamespaces": ["argocd", "team"]},
        {"argocdNamespaces": ["gitops"]},
    ],
)
def test_rights_are_granted_exactly_where_the_bot_will_read(watch, settings_of):
    objects = render("single", {"watch": watch})
    options = settings_of(objects).fleet_options()
    roles = [*of_kind(objects, "Role"), *of_kind(objects, "ClusterRole")]

    def places(*right):
        return {role["metadata"].get("namespace", "") for role in roles if right in grants([role])}

    assert places("argoproj.io", "applications", "list") == set(options.argocd_places)
    assert places("", "pods", "list") == set(options.namespaces or [""])


def test_a_hub_without_tenants_grants_only_argo_cds_objects():
    roles = of_kind(render("single", "rbac: {localTenants: false}"), "ClusterRole")
    assert {resource for _, resource, _ in grants(roles)} == {"applicationsets", "applications", "appprojects"}


def test_remote_clusters_grant_what_local_tenants_do():
    remote = of_kind(yaml.safe_load_all((DEPLOY / "remote-cluster.yaml").read_text()), "ClusterRole")
    (local,) = (role for role in of_kind(render(), "ClusterRole") if role["metadata"]["name"].endswith("tenants"))
    assert grants(remote) == grants([local])


def test_releases_in_two_namespaces_share_no_cluster_role():
    names = [{role["metadata"]["name"] for role in of_kind(render(namespace=ns), "ClusterRole")} for ns in "ab"]
    assert len(names[0] | names[1]) == 4


def test_one_replica_keeps_its_file_on_a_volume_and_never_runs_twice(settings_of):
    objects = render()
    (container,) = pod_of(objects)["containers"]
    (volume,) = (volume for volume in pod_of(objects)["volumes"] if "persistentVolumeClaim" in volume)
    (mount,) = (mount for mount in container["volumeMounts"] if mount["name"] == volume["name"])
    assert volume["persistentVolumeClaim"]["claimName"] == one(objects, "PersistentVolumeClaim")["metadata"]["name"]
    assert str(settings_of(objects).store_options().path.parent) == mount["mountPath"]
    assert one(objects, "Deployment")["spec"]["strategy"] == {"type": "Recreate"}
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert not of_kind(objects, "PodDisruptionBudget")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [("redis_sentinel_master: argocd", ("argocd", False)), ("redis_cluster: true", ("", True))],
)
def test_the_values_for_sentinel_and_for_a_cluster_reach_the_store(settings, expected, settings_of):
    url = "redis://argocd-redis-ha-announce-0.argocd:26379,argocd-redis-ha-announce-1.argocd:26379/0"
    objects = render("single", f"{{redis: {{enabled: true, url: '{url}'}}, settings: {{{settings}}}}}")
    options = settings_of(objects).store_options()
    assert (options.redis_url, options.redis_sentinel_master, options.redis_cluster) == (url, *expected)


def test_redis_with_no_url_in_the_values_requires_it_of_the_secret():
    objects = render("single", "{replicas: 2, redis: {enabled: true}}")
    env = {variable["name"]: variable for variable in pod_of(objects)["containers"][0]["env"]}
    assert env["STEPWATCH_REDIS_URL"]["valueFrom"]["secretKeyRef"] == {
        "name": "stepwatch",
        "key": "STEPWATCH_REDIS_URL",
    }
    assert one(objects, "Deployment")["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert one(objects, "PodDisruptionBudget")["spec"]["maxUnavailable"] == 1
    assert not of_kind(objects, "PersistentVolumeClaim")


def test_a_changed_setting_restarts_the_pods():
    before, after = (one(render("single", values), "Deployment") for values in ("{}", "settings: {grace: 1m}"))
    assert before["spec"]["template"] != after["spec"]["template"]


def test_the_example_application_holds_values_that_the_chart_takes(settings_of):
    source = yaml.safe_load((DEPLOY / "argocd-application.yaml").read_text())["spec"]["source"]
    assert DEPLOY.parent / source["path"] == CHART
    text = helm("template", CHART, "--values", "-", stdin=yaml.safe_dump(source["helm"]["valuesObject"]))
    assert settings_of(filter(None, yaml.safe_load_all(text))).argocd_url == "https://argocd.example.org"


def test_the_chart_pulls_this_release():
    version = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["version"]
    assert pod_of(render())["containers"][0]["image"].endswith(f":{version}")


def test_the_workflow_passes_actionlint():
    workflow = DEPLOY.parent / ".github" / "workflows" / "release.yml"
    done = subprocess.run([program("actionlint"), workflow], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
