"""What a pod needs before it can start, and the words of the scheduler and the kubelet when it is missing."""

from kubernetes.utils import parse_quantity

from tests.lab.node.client import NODE, Client

LABELS = {"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
CAPACITY = {"cpu": "16", "memory": "64Gi", "pods": "10000"}


async def scheduling_obstacle(client: Client, pod: dict) -> str:
    spec, preemption = pod["spec"], "Preemption is not helpful for scheduling"
    obstacle = ""
    if not spec.get("nodeSelector", {}).items() <= LABELS.items():
        obstacle = "1 node(s) didn't match Pod's node affinity/selector"
    for container in spec["containers"]:
        for resource, amount in container.get("resources", {}).get("requests", {}).items():
            if parse_quantity(amount) > parse_quantity(CAPACITY.get(resource, "0")):
                obstacle = f"1 Insufficient {resource}"
    for volume in spec.get("volumes", []):
        if name := volume.get("persistentVolumeClaim", {}).get("claimName"):
            claim = await client.get("PersistentVolumeClaim", name, pod["metadata"]["namespace"])
            if claim is None:
                obstacle = f'persistentvolumeclaim "{name}" not found'
            # A claim that names no class counts as provisioned.
            elif claim["spec"].get("storageClassName") and claim["status"]["phase"] != "Bound":
                obstacle = "pod has unbound immediate PersistentVolumeClaims"
    if not obstacle:
        return ""
    return f"0/1 nodes are available: {obstacle}. preemption: 0/1 nodes are available: 1 {preemption}."


async def mount_obstacle(client: Client, pod: dict) -> str:
    for volume in pod["spec"].get("volumes", []):
        failed = f'MountVolume.SetUp failed for volume "{volume["name"]}" : '
        if driver := volume.get("csi", {}).get("driver"):
            return (
                f"{failed}kubernetes.io/csi: mounter.SetUpAt failed to get CSI client: "
                f"driver name {driver} not found in the list of registered CSI drivers"
            )
        for field, key, kind in (("configMap", "name", "ConfigMap"), ("secret", "secretName", "Secret")):
            source = volume.get(field)
            if source and (missing := await _missing(client, pod, kind, {**source, "name": source[key]})):
                return failed + missing
    return ""


async def config_obstacle(client: Client, pod: dict, container: dict) -> str:
    sources = [*container.get("envFrom", []), *(entry.get("valueFrom", {}) for entry in container.get("env", []))]
    for source in sources:
        for field, reference in source.items():
            kind = "Secret" if field.startswith("secret") else "ConfigMap" if field.startswith("configMap") else ""
            if kind and (missing := await _missing(client, pod, kind, reference)):
                return missing
    return ""


def pull_error(image: str, failure: str) -> str:
    failed = f'failed to pull and unpack image "{image}": failed to resolve reference "{image}"'
    return {
        "not_found": f"rpc error: code = NotFound desc = {failed}: {image}: not found",
        "denied": f"{failed}: pull access denied, repository does not exist or may require authorization: "
        "authorization failed: no basic auth credentials",
    }[failure]


async def _missing(client: Client, pod: dict, kind: str, reference: dict) -> str:
    if reference.get("optional"):
        return ""
    name, namespace = reference["name"], pod["metadata"]["namespace"]
    found = await client.get(kind, name, namespace)
    if found is None:
        return f'{kind.lower()} "{name}" not found'
    if (key := reference.get("key")) and key not in found.get("data", {}):
        return f"couldn't find key {key} in {kind} {namespace}/{name}"
    return ""
