"""Builders of the Kubernetes objects that tenants are made of.

Keyword arguments that a builder does not name go into the object's spec under their Kubernetes names.
"""

from tests.lab.node.script import Script

REGISTRY = "registry.example.org"

SETUP_PASSES = Script(log="Updating database schema ... 0 changes\n[OK] Extension(s) successfully set up.")
NOT_WRITABLE = """\
Waiting for database db:3306 ... up
Updating database schema ... 2 changes
Setting up extensions: core, backend, frontend, consent

In ConfigurationManager.php line 387:

  config/system/settings.php is not writable.

extension:setup [-e|--extension EXTENSION]
"""
# Fails until `Platform.mend` clears the cause.
SETUP_FAILS = Script(log=NOT_WRITABLE, exit=1, until="mended")


def image(version: str, repository: str = "site") -> str:
    return f"{REGISTRY}/{repository}:{version}"


def container(name: str, version: str, script: Script | None = None, **fields: object) -> dict:
    spec = {"name": name, "image": image(version), **fields}
    if script:
        spec["env"] = [*spec.get("env", []), script.env()]
        if script.failing_probe:
            spec[f"{script.failing_probe}Probe"] = {"httpGet": {"path": "/health", "port": 80}}
        elif script.ready_after:
            spec["readinessProbe"] = {"httpGet": {"path": "/health", "port": 80}}
    return spec


def workload(
    version: str,
    script: Script | None = None,
    *,
    kind: str = "Deployment",
    name: str = "web",
    main: dict | None = None,
    pod: dict | None = None,
    **spec: object,
) -> dict:
    """`main` adds fields to the container, and `pod` to the pod's spec."""
    labels = {"app.kubernetes.io/name": name}
    template = {"metadata": {"labels": labels}, "spec": _pod_spec(name, version, script, main, pod)}
    if kind != "DaemonSet":
        spec.setdefault("replicas", 1)
    spec |= {"selector": {"matchLabels": dict(labels)}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def service(name: str = "web") -> dict:
    spec = {"selector": {"app.kubernetes.io/name": name}, "ports": [{"port": 80}]}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def hook(
    version: str,
    script: Script = SETUP_PASSES,
    *,
    kind: str = "Job",
    name: str = "setup",
    phase: str = "PreSync",
    annotations: dict | None = None,
    main: dict | None = None,
    pod: dict | None = None,
    **spec: object,
) -> dict:
    """A Job or a bare Pod. A name that ends in a dash is generated, and with no phase it is no Argo CD hook."""
    marks = {"argocd.argoproj.io/hook": phase} if phase else {}
    metadata = {"generateName" if name.endswith("-") else "name": name, "annotations": marks | (annotations or {})}
    pod_spec = {"restartPolicy": "Never", **_pod_spec(name.rstrip("-"), version, script, main, pod)}
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec | spec}
    spec = {"backoffLimit": 0, **spec, "template": {"spec": pod_spec}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def site(version: str, setup: Script = SETUP_PASSES, *, replicas: int = 1) -> list[dict]:
    """The usual tenant: a Deployment behind a Service, and a PreSync Job."""
    return [workload(version, replicas=replicas), service(), hook(version, setup)]


def config_map(name: str, data: dict | None = None, **metadata: object) -> dict:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": data or {}}


def argo_definition(kind: str, *, status: bool = False) -> dict:
    return definition("argoproj.io", kind, f"{kind.lower()}s", "v1alpha1", status=status)


def definition(
    group: str, kind: str, plural: str, version_name: str, *, scope: str = "Namespaced", status: bool = False
) -> dict:
    """A CRD with no schema, which is all that the controllers need."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": version_name, "served": True, "storage": True, "schema": schema}
    if status:
        version["subresources"] = {"status": {}}
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": scope, "names": names, "versions": [version]},
    }


def project(name: str, **spec: object) -> dict:
    spec = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}], **spec}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": name}, "spec": spec}


def _pod_spec(name: str, version: str, script: Script | None, main: dict | None, pod: dict | None) -> dict:
    """Containers in `pod` come after the main one."""
    spec = dict(pod or {})
    return spec | {"containers": [container(name, version, script, **(main or {})), *spec.get("containers", [])]}
