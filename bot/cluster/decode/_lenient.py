"""The slow path of decoding: keeps every part of an odd object that fits, or can be made to."""

import json
from datetime import date, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")

_MISFIT: Any = object()
_TRUTHS = {"true": True, "false": False}
_describe = cache(inspect.type_info)


def mend(document: Any, shape: type[T]) -> T:
    if isinstance(document, bytes | msgspec.Raw):
        try:
            document = json.loads(bytes(document).decode(errors="replace"))
        except (ValueError, RecursionError):
            return shape()
    fitted: T = _fit(document, _describe(shape))  # type: ignore[arg-type, unused-ignore]
    return shape() if fitted is _MISFIT else fitted


def _fit(value: Any, wanted: inspect.Type) -> Any:
    if value is None:
        return _MISFIT
    match wanted:
        case inspect.AnyType():
            return value
        case inspect.StructType() if isinstance(value, dict):
            parts = ((f.name, _fit(value.get(f.encode_name), f.type)) for f in wanted.fields)
            return wanted.cls(**{name: part for name, part in parts if part is not _MISFIT})
        case inspect.VarTupleType() if isinstance(value, list | tuple):
            return tuple(item for item in (_fit(v, wanted.item_type) for v in value) if item is not _MISFIT)
        case inspect.DictType() if isinstance(value, dict):
            pairs = ((_text(key), _fit(item, wanted.value_type)) for key, item in value.items())
            return {key: item for key, item in pairs if key is not _MISFIT and item is not _MISFIT}
        case inspect.UnionType():
            if isinstance(value, str) and any(isinstance(option, inspect.StrType) for option in wanted.types):
                return _text(value)  # "3" and 3 differ in an int-or-string field.
            return next((fit for option in wanted.types if (fit := _fit(value, option)) is not _MISFIT), _MISFIT)
        case inspect.StrType():
            return _text(value)
        case inspect.IntType():
            return _integer(value)
        case inspect.BoolType():
            return _TRUTHS.get(str(value).lower(), _MISFIT) if isinstance(value, bool | str) else _MISFIT
        case inspect.DateTimeType():
            return _time(value)
    return _MISFIT


def _text(value: Any) -> Any:
    """YAML reads an unquoted label value as a number, a truth or a date, and a condition's status as a truth."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, int | float) else _MISFIT


def _integer(value: Any) -> Any:
    try:
        number = int(value) if type(value) in (int, float, str) else _MISFIT
    except (ValueError, OverflowError):
        return _MISFIT
    return number if number is _MISFIT or abs(number) < 2**63 else _MISFIT


def _time(value: Any) -> Any:
    try:
        return value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return _MISFIT
