"""Objects of any kind."""

from typing import Any

from bot.cluster.encode._fields import Fields, compact, conditions
from bot.model.objects import ApiObject


def api_object(record: ApiObject) -> Fields:
    tree: Fields = {"status": compact(conditions=conditions(record.conditions))}
    for path, value in record.fields.items():
        *parents, last = path.split(".")
        node = tree
        for name in parents:
            node = node.setdefault(name, {})
        node[last] = value
    metadata = compact(
        generation=record.generation,
        labels=record.labels,
        annotations=record.argocd_annotations,
        finalizers=record.finalizers,
    )
    return compact(metadata=metadata, **_with_lists(tree))


def _with_lists(node: Any) -> Any:
    """Turns each mapping whose keys are indexes into a list."""
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node.get(str(index))) for index in range(max(map(int, node)) + 1)]
    return {name: _with_lists(value) for name, value in node.items()}
