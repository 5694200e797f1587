"""What is lost for good when a resource is deleted. Advice that deletes something asks here first."""

from bot.diagnosis.kubernetes.owners import is_custom
from bot.model.base import ObjectRef

_CONTENTS = {
    "PersistentVolumeClaim": "its data",
    "PersistentVolume": "its data",
    "VolumeSnapshot": "its data",
    "VolumeSnapshotContent": "its data",
    "Namespace": "everything in it",
    "CustomResourceDefinition": "every resource of its kind",
}
_RUNS = ("Job", "Workflow", "Run")


def at_stake(ref: ObjectRef) -> str:
    """Follows "can destroy". It is empty for a kind that a sync creates again as it was."""
    if ref.kind in _CONTENTS:
        return _CONTENTS[ref.kind]
    return "what its operator keeps for it" if is_custom(ref.group) and not ref.kind.endswith(_RUNS) else ""
