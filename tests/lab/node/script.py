"""What a container does on the stand-in node."""

import dataclasses
import json
from typing import Literal, Self

# Snapshots leave env values out, so a log's text can reach the bot only as a log.
VARIABLE = "LAB_SCRIPT"

# A ConfigMap of this name in the pod's namespace changes what a tag points to: `build` goes into every digest.
REGISTRY = "lab-registry"


@dataclasses.dataclass(frozen=True)
class Script:
    """With no fields set, a server runs until it is stopped, and a Job's or an init container succeeds."""

    log: str = ""  # "{pod}" and "{run}" (from 1) are filled in
    noise: int = 0  # bytes of routine lines before `log`
    exit: int | None = None
    after: float = 0.2  # seconds until it exits
    hangs: bool = False
    out_of_memory: bool = False
    pull: Literal["", "not_found", "denied", "endless"] = ""
    start_error: str = ""  # the runtime's complaint, such as 'exec: "serve": executable file not found in $PATH'
    failing_probe: Literal["", "readiness", "liveness", "startup"] = ""
    ready_after: float = 0
    stops_after: float = 0  # seconds from SIGTERM to its end; the grace period cuts it short
    unkillable: bool = False  # outlasts the grace period too, as on a node whose runtime hangs
    evicted: str = ""  # the kubelet's message as it evicts the pod, three seconds after the pod started
    until: str = ""  # once a ConfigMap of this name is in the pod's namespace, the script no longer applies

    def env(self) -> dict:
        fields = {f.name: value for f in dataclasses.fields(self) if (value := getattr(self, f.name)) != f.default}
        return {"name": VARIABLE, "value": json.dumps(fields)}

    @classmethod
    def of(cls, container: dict) -> Self:
        values = (entry["value"] for entry in container.get("env", []) if entry["name"] == VARIABLE)
        return cls(**json.loads(next(values, "{}")))
