"""The headers for a kubeconfig's `as`, `as-uid`, `as-groups` and `as-user-extra`."""

from typing import Any
from urllib.parse import quote

from bot.cluster.client.http import RequestError

_HEADERS = {"as": "Impersonate-User", "as-uid": "Impersonate-Uid", "as-groups": "Impersonate-Group"}


def impersonation_headers(user: dict[str, Any]) -> list[tuple[str, str]]:
    """A name comes once for each of its values. Raises RequestError, since dropping a field would change the rights."""
    extra = user.get("as-user-extra", {})
    if not isinstance(extra, dict):
        raise RequestError("its as-user-extra must map each key to a list", 401)
    fields = {header: user.get(key) for key, header in _HEADERS.items()}
    fields |= {f"Impersonate-Extra-{quote(str(key), safe='')}": values for key, values in extra.items()}
    headers = [
        (name, _header_value(value))
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]
    if headers and "as" not in user:
        raise RequestError("its as-uid, as-groups and as-user-extra need `as`, which names the user", 401)
    return headers


def _header_value(value: object) -> str:
    if isinstance(value, dict | list) or not str(value).isprintable():
        raise RequestError("each name that it impersonates must be one line of text", 401)
    return str(value)
