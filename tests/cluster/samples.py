"""Objects of the kinds and shapes that no recording holds."""

from tests.cluster.support import ARGO

AT = "2026-03-01T14:02:00Z"
SECONDS = 1772373720.0
DIGEST = "sha256:" + "ab" * 32

_TEMPLATE = {
    "metadata": {"labels": {"app": "web"}, "creationTimestamp": None},
    "spec": {"containers": [{"name": "web", "image": "site:2"}]},
}


def _object(api_version, kind, metadata=None, **rest):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "web", "namespace": "shop", **(metadata or {})},
        **rest,
    }


STATEFUL_SET = _object(
    "apps/v1",
    "StatefulSet",
    {"generation": 4},
    spec={
        "replicas": 3,
        "template": _TEMPLATE,
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
    },
    status={
        "observedGeneration": 3,
        "replicas": 3,
        "readyReplicas": 2,
        "updateRevision": "web-b",
        "currentRevision": "web-a",
    },
)
DAEMON_SET = _object(
    "apps/v1",
    "DaemonSet",
    {"annotations": {"deprecated.daemonset.template.generation": "7"}},
    spec={"template": _TEMPLATE, "updateStrategy": {"type": "OnDelete"}},
    status={
        "desiredNumberScheduled": 5,
        "currentNumberScheduled": 4,
        "updatedNumberScheduled": 3,
        "numberReady": 2,
        "numberAvailable": 1,
    },
)
CANARY = _object(
    ARGO,
    "Rollout",
    {"annotations": {"rollout.argoproj.io/workload-generation": "2"}},
    spec={
        "workloadRef": {"kind": "Deployment", "name": "base"},
        "strategy": {
            "canary": {"steps": [{"setWeight": 20}, {"pause": {"duration": 60}}], "trafficRouting": {"nginx": {}}}
        },
    },
    status={
        "observedGeneration": "5d4f",
        "currentStepIndex": 1,
        "currentPodHash": "new",
        "pauseConditions": [{"reason": "CanaryPauseStep", "startTime": AT}],
        "canary": {
            "stableRS": "old",
            "weights": {"canary": {"weight": 0}},
            "currentStepAnalysisRunStatus": {"name": "run-1"},
        },
    },
)
BLUE_GREEN = _object(
    ARGO,
    "Rollout",
    {"name": "shop"},
    spec={
        "template": _TEMPLATE,
        "strategy": {"blueGreen": {"activeService": "live", "autoPromotionEnabled": False, "autoPromotionSeconds": 30}},
    },
    status={"abort": True, "blueGreen": {"activeSelector": "old"}},
)
ANALYSIS_RUN = _object(
    ARGO,
    "AnalysisRun",
    spec={"metrics": [{"name": "rate", "successCondition": "result[0] > 0.95", "failureCondition": "result[0] < 0.5"}]},
    status={
        "phase": "Failed",
        "metricResults": [
            {
                "name": "rate",
                "phase": "Failed",
                "measurements": [{"phase": "Failed", "value": "[0.4]"}, {"phase": "Successful", "value": "[1]"}],
            }
        ],
    },
)
HOOK_POD = _object(
    "v1",
    "Pod",
    {"annotations": {"helm.sh/hook": "pre-upgrade"}, "finalizers": ["example.org/hold"], "deletionTimestamp": AT},
    spec={
        "initContainers": [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}],
        "containers": [
            {
                "name": "migrate",
                "image": "php:8",
                "command": ["migrate"],
                "args": ["--password", "hunter2hunter2", "two words"],
                "env": [{"name": "DB_URL", "value": "an-env-value"}],
                "resources": {"limits": {"memory": "64Mi"}},
                "startupProbe": {"periodSeconds": 5, "failureThreshold": 12},
                "volumeMounts": [
                    {"name": "code", "mountPath": "/app", "readOnly": True},
                    {"name": "kube-api-access-x1", "mountPath": "/run"},
                ],
            }
        ],
        "volumes": [{"name": "code", "image": {"reference": "code:1.1.0"}}],
    },
    status={
        "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
        "initContainerStatuses": [{"name": "proxy", "state": {"running": {"startedAt": AT}}}],
        "containerStatuses": [
            {
                "name": "migrate",
                "imageID": f"docker-pullable://php@{DIGEST}",
                "state": {"terminated": {"exitCode": 1, "message": "cannot reach postgres://app:s3cretpw@db/app"}},
                "volumeMounts": [{"name": "code", "volumeStatus": {"image": {"imageRef": f"code@{DIGEST}"}}}],
            }
        ],
    },
)
MULTI_SOURCE_APP = _object(
    ARGO,
    "Application",
    {"annotations": {"stepwatch.io/stall-after": "1h", "argocd.argoproj.io/skip-reconcile": "true", "other": "x"}},
    operation={"sync": {}},
    spec={
        "destination": {"name": "in-cluster", "namespace": "shop"},
        "sources": [
            {"repoURL": "https://deploy-token-1234@git.example.org/shop.git", "helm": {"values": "a-helm-value"}},
            {"repoURL": "ssh://git@git.example.org/values.git", "targetRevision": "main"},
        ],
        "syncPolicy": {"automated": {}},
    },
    status={
        "sync": {"status": "OutOfSync", "revisions": ["a1", "b2"]},
        "conditions": [{"type": "ComparisonError", "message": "no such path"}],
        "sourceHydrator": {"currentOperation": {"phase": "Failed", "message": "cannot push"}},
        "operationState": {"phase": "Running", "operation": {"retry": {"limit": -1}}},
    },
)
SECRET = _object("v1", "Secret", data={"password": "a-secret-value"})

ALL = [STATEFUL_SET, DAEMON_SET, CANARY, BLUE_GREEN, ANALYSIS_RUN, HOOK_POD, MULTI_SOURCE_APP]
