"""Reads the objects in a file that kubectl wrote and a person saved."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from bot.cluster.decode import Document, Header, Object, parse
from bot.errors import UserError
from bot.text import nesting

_LARGEST_JSON = 1_000_000_000
_REMEDY = "Save it again with `kubectl get ... -o json`."
_PACKED = (b"PK\x03\x04", b"\x1f\x8b")  # zip, as Slack hands a snapshot out, and gzip
_GAP = re.compile(r"(?:\s|---|\ufeff)*+")
_JSON_START = re.compile(r"\s*+[{\[]")
# kubectl's complaints, the prompt and Markdown's fences, which `2>&1` and copying put among the objects.
_NOISE = re.compile(r"\n(?:Warning: |Error from server|error: the server |No resources found|```|\$ |[EIW]\d{4} \d).*")


class _List(msgspec.Struct, rename="camel"):
    items: list[msgspec.Raw]
    api_version: str = ""
    kind: str = ""


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        if path.stat().st_size > _LARGEST_JSON:
            raise UserError(f"{path} is larger than the limit of 1 GB. Save fewer namespaces.")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if data.startswith(_PACKED):
        raise UserError(f"{path} is compressed. Unpack it, and give the folder or file that it holds.")
    return data.decode(json.detect_encoding(data), errors="replace")


def read_objects(path: Path, warn: Callable[[str], None] = lambda _: None) -> Iterator[tuple[Header, Document]]:
    """`warn` gets a line for each object that is nested too deeply to be read whole."""
    text = _NOISE.sub("\n", f"\n{read_text(path)}")[1:]
    if not text or text.isspace():
        raise UserError(f"{path} is empty. {_REMEDY}")
    parser = _json if _JSON_START.match(text) else _yaml
    try:
        documents, pruned = parser(path, text, prune=False), False
    except RecursionError:
        documents, pruned = parser(path, text, prune=True), True
    if not any(isinstance(document, dict | list) for document in documents):
        raise UserError(f"{path} holds no Kubernetes objects. {_REMEDY}")
    return _naming_pruned(_flatten(documents), path, warn) if pruned else _flatten(documents)


def _naming_pruned(
    objects: Iterator[tuple[Header, Document]], path: Path, warn: Callable[[str], None]
) -> Iterator[tuple[Header, Document]]:
    for header, document in objects:
        if _holds_mark(document):
            metadata = parse(document, Object).metadata
            warn(nesting.warning(header.kind, metadata.namespace, metadata.name, str(path)))
        yield header, document


def _holds_mark(document: Document) -> bool:
    if not isinstance(document, dict):
        return nesting.was_pruned(bytes(document))
    waiting: list[Any] = [document]
    opened: set[int] = set()  # YAML aliases can make a value hold itself.
    while waiting:
        if (value := waiting.pop()) == nesting.MARK:
            return True
        if isinstance(value, dict | list) and id(value) not in opened:
            opened.add(id(value))
            waiting += value.values() if isinstance(value, dict) else value
    return False


def _flatten(documents: list[Any]) -> Iterator[tuple[Header, Document]]:
    waiting = [(Header(), document) for document in reversed(documents)]
    opened: set[int] = set()  # YAML aliases can make a list hold itself.
    while waiting:
        implied, document = waiting.pop()
        items = document if isinstance(document, list) else None
        if isinstance(document, dict | msgspec.Raw):
            header = parse(document, Header)
            if isinstance(document, dict) and isinstance(document.get("items"), list):
                # Items of a list that comes straight from the API server do not repeat their kind.
                items, implied = document["items"], Header(header.api_version, header.kind.removesuffix("List"))
            else:
                yield header if header.kind else implied, document
        if items and id(items) not in opened:
            opened.add(id(items))
            waiting += [(implied, item) for item in reversed(items)]


def _json(path: Path, text: str, *, prune: bool) -> list[Any]:
    """Raises RecursionError for deep nesting, unless it is to `prune` that."""
    if prune:
        text = nesting.prune(text.encode()).decode()
    try:
        try:
            # The usual case keeps its items unparsed, which takes a tenth of the memory.
            whole = msgspec.json.decode(text, type=_List)
        except msgspec.DecodeError:
            return _json_documents(path, text)
    except RecursionError:
        if not prune:
            raise
        raise UserError(f"{path} holds nesting that never ends. {_REMEDY}") from None
    return [{"apiVersion": whole.api_version, "kind": whole.kind, "items": whole.items}]


def _json_documents(path: Path, text: str) -> list[Any]:
    """Any number of documents, as `>>` and `jq` leave them."""
    decoder, documents, position = json.JSONDecoder(strict=False), [], 0
    while (gap := _GAP.match(text, position)) and (position := gap.end()) < len(text):
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = "it ends too early" if error.pos >= len(text) else error.msg.removesuffix(" at").lower()
            raise UserError(f"{path} is not valid JSON at line {error.lineno}: {cause}. {_REMEDY}") from None
        except ValueError:
            raise UserError(f"{path} holds numbers that no Kubernetes object has. {_REMEDY}") from None
        documents.append(document)
    return documents


def _yaml(path: Path, text: str, *, prune: bool) -> list[Any]:
    from bot.cluster.snapshot import yaml_documents  # Here, because reading JSON should not pay for PyYAML's import.

    try:
        return yaml_documents.load(text, prune=prune)
    except ValueError as error:
        raise UserError(f"{path} {error}. {_REMEDY}") from None
