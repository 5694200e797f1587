"""Notices when a kind exceeds a limit, so that its watcher stops before the process runs out of memory."""

import mmap
from pathlib import Path

from bot.cluster.options import FleetOptions

_USABLE_SHARE = 0.75  # The report, logs and answers come on top of the records.
_EARLY_SHARE = 0.5  # Past this, records that are read early could leave no room for the Applications.
# Objects between two checks of the memory. With Roles there can be 500 watchers, which all grow at once.
_STEP, _STEP_IN_A_NAMESPACE = 500, 20
_STATM = Path("/proc/self/statm")


class LimitExceeded(Exception):
    """The message gives the cause and the remedy."""


class ObjectCounter:
    """Counts the objects that one watcher holds."""

    def __init__(self, options: FleetOptions, cluster: str, resource: str, *, namespaced: bool) -> None:
        self.count = 0
        self._options = options
        self._cluster, self._resource = cluster, resource
        self._step = _STEP_IN_A_NAMESPACE if namespaced else _STEP
        self._fitted = 0

    @property
    def too_many(self) -> bool:
        return self.count > self._options.most_objects

    @property
    def has_memory_to_spare(self) -> bool:
        return self._uses_less_than(_EARLY_SHARE)

    def clear(self) -> None:
        """The objects were dropped, and others may have taken their room."""
        self.count = self._fitted = 0

    def check(self) -> None:
        """Only growth is checked against the memory, so that what has converted once can be listed again."""
        if self.too_many:
            raise LimitExceeded(
                f"{self._more} the limit of {self._options.most_objects:,}. "
                "Split the fleet by selector, or raise STEPWATCH_MOST_OBJECTS."
            )
        if self.count >= self._fitted + self._step:
            if not self._uses_less_than(_USABLE_SHARE):
                raise LimitExceeded(
                    f"{self._more} fit into {self._options.memory_limit / 2**20:,.0f} MiB of memory. "
                    "Split the fleet by selector, or raise the pod's limit (STEPWATCH_MEMORY_LIMIT)."
                )
            self._fitted = self.count

    @property
    def _more(self) -> str:
        return f"Cluster {self._cluster} has more {self._resource} to watch than"

    def _uses_less_than(self, share: float) -> bool:
        limit = self._options.memory_limit
        return not limit or _used_memory() < share * limit


def _used_memory() -> int:
    """Bytes, without mapped files, which the kernel can drop. Only Linux tells; elsewhere it is 0."""
    try:
        _, resident, mapped, *_ = map(int, _STATM.read_text().split())
    except OSError:
        return 0
    return (resident - mapped) * mmap.PAGESIZE
