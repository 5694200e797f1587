"""The slow path of decoding: keeps every field of a malformed object that can be converted."""

import json
from datetime import date, datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from bot.text import nesting

T = TypeVar("T")

_INVALID: Any = object()
_BOOLEANS = {"true": True, "false": False}
_describe = cache(inspect.type_info)


def parse_leniently(document: Any, shape: type[T]) -> T:
    if isinstance(document, bytes | msgspec.Raw):
        try:
            document = _load(bytes(document))
        except (ValueError, RecursionError):
            return shape()
    converted: T = _convert(document, _describe(shape))  # type: ignore[arg-type, unused-ignore]
    return shape() if converted is _INVALID else converted


def _load(document: bytes) -> Any:
    try:
        return json.loads(document.decode(errors="replace"))
    except RecursionError:
        return json.loads(nesting.prune(document).decode(errors="replace"))


def _convert(value: Any, wanted: inspect.Type) -> Any:
    if value is None:
        return _INVALID
    match wanted:
        case inspect.AnyType():
            return value
        case inspect.StructType() if isinstance(value, dict):
            parts = ((f.name, _convert(value.get(f.encode_name), f.type)) for f in wanted.fields)
            return wanted.cls(**{name: part for name, part in parts if part is not _INVALID})
        case inspect.VarTupleType() if isinstance(value, list | tuple):
            return tuple(item for item in (_convert(v, wanted.item_type) for v in value) if item is not _INVALID)
        case inspect.DictType() if isinstance(value, dict):
            pairs = ((_text(key), _convert(item, wanted.value_type)) for key, item in value.items())
            return {key: item for key, item in pairs if key is not _INVALID and item is not _INVALID}
        case inspect.UnionType():
            if isinstance(value, str) and any(isinstance(option, inspect.StrType) for option in wanted.types):
                return _text(value)  # "3" and 3 differ in an int-or-string field.
            return next((fit for option in wanted.types if (fit := _convert(value, option)) is not _INVALID), _INVALID)
        case inspect.StrType():
            return _text(value)
        case inspect.IntType():
            return _integer(value)
        case inspect.BoolType():
            return _BOOLEANS.get(str(value).lower(), _INVALID) if isinstance(value, bool | str) else _INVALID
        case inspect.DateTimeType():
            return _time(value)
    return _INVALID


def _text(value: Any) -> Any:
    """YAML reads an unquoted label value as a number, boolean or date, and a condition's status as a boolean."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, int | float) else _INVALID


def _integer(value: Any) -> Any:
    try:
        number = int(value) if type(value) in (int, float, str) else _INVALID
    except (ValueError, OverflowError):
        return _INVALID
    return number if number is _INVALID or abs(number) < 2**63 else _INVALID


def _time(value: Any) -> Any:
    try:
        return value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return _INVALID
