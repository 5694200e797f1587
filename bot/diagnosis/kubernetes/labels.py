"""Finds what a selector selects, without a pass over the namespace."""

from collections.abc import Iterable

from bot.model.base import Labels
from bot.model.workloads import Pod, Workload


class LabelIndex:
    """Pods by their labels, and workloads by those of their templates."""

    def __init__(self, records: Iterable[Pod | Workload]) -> None:
        self._by_label: dict[tuple[str, str], dict[int, Pod | Workload]] = {}
        for record in records:
            self.replace(None, record)

    def replace(self, old: object, new: object) -> None:
        """Anything but a pod or a workload is ignored."""
        if isinstance(old, Pod | Workload):
            for label in labels_of(old).items():
                del self._by_label[label][id(old)]
                if not self._by_label[label]:
                    del self._by_label[label]
        if isinstance(new, Pod | Workload):
            for label in labels_of(new).items():
                self._by_label.setdefault(label, {})[id(new)] = new

    def matching(self, selector: Labels) -> list[Pod | Workload]:
        """An empty selector selects nothing, as that of a Service does."""
        fewest = min((self._by_label.get(label, {}) for label in selector.items()), key=len, default={})
        return [record for record in fewest.values() if selector.items() <= labels_of(record).items()]


def labels_of(record: Pod | Workload) -> Labels:
    return record.labels if isinstance(record, Pod) else record.template_labels
