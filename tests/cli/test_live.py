"""The commands against a real API server and Argo CD. tests/causes/test_gate.py has the gate's."""

import json

from tests.lab.manifests import site
from tests.lab.platform import Platform, unique


def test_a_snapshot_gives_the_answers_of_the_cluster_it_was_taken_from(lab, cli, monkeypatch):
    with Platform(lab.argocd, unique("cli"), ["tenant-a"]) as platform:
        platform.start(site("1.0.0"))
        monkeypatch.setenv("STEPWATCH_INCLUDE", f"metadata.name={platform.name}")
        cluster = ("--kubeconfig", lab.kubeconfig)
        live = cli("versions", "--json", *cluster)
        events = cli("events", "tenant-a", *cluster)
        saved = cli("snapshot", "saved", platform.name, *cluster)
        misspelt = cli("wait", "deploy/wbe", "-n", platform.app("tenant-a"), *cluster)

    assert (live.code, live.err, saved.code) == (0, "", 0)
    (tenant,) = json.loads(live.out)["tenants"]
    assert (tenant["verdict"], tenant["serving"]) == ("current", {"1.0.0": 1})
    assert json.loads(cli("versions", "--json", "--snapshot", "saved").out)["tenants"] == [tenant]
    assert "routine events: 2 Scheduled" in events.out  # The API server now and then adds a warning of its own.
    assert misspelt.code == 2
    assert "Nearest: Deployment/web" in misspelt.err
