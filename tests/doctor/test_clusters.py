import pytest

from bot.cluster.options import FleetOptions
from bot.doctor.clusters import check_clusters
from bot.text.redaction import Redactor
from tests.cluster.support import MockServer

pytestmark = pytest.mark.io


def test_an_argo_cd_without_application_sets_is_no_failure(tmp_path):
    def answer(request):
        if request.route.endswith("/v1alpha1"):
            request.reply({"resources": [{"name": "applications"}, {"name": "appprojects"}]})
        else:
            request.reply({"metadata": {}, "items": []}, 404 if "applicationsets" in request.route else 200)

    with MockServer(answer) as server:
        checks = list(check_clusters(FleetOptions(kubeconfig=str(server.kubeconfig(tmp_path))), Redactor()))
    assert [check for check in checks if check.ok is False] == []
    assert checks[-1].subject == "scope"
