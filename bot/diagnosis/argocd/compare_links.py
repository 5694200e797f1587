"""The page of a Git host that shows what lies between an app's synced and wanted commits."""

import re
from functools import lru_cache
from urllib.parse import quote

from bot.model.argocd import App

_COMMIT = re.compile(r"[0-9a-f]{7,64}")


def url(app: App, synced: tuple[str, ...]) -> str:
    """Empty where nothing differs, or the host is of no known kind."""
    if synced == app.revisions:
        return ""
    for source, old, new in zip(app.sources, synced, app.revisions, strict=False):
        if old != new and not source.chart and _COMMIT.fullmatch(old) and _COMMIT.fullmatch(new):
            return _compare(source.repo_url, old, new)
    return ""


@lru_cache(maxsize=256)
def _compare(repository: str, old: str, new: str) -> str:
    match = re.fullmatch(r"(?:(\w+)://)?(?:[^@/]+@)?([\w.-]+)(:\d+(?=/))?[:/](.+?)(?:\.git)?/?", repository)
    if not match:
        return ""
    scheme, host, port, path = match[1], match[2], match[3] or "", quote(match[4], safe="/%")
    base = f"{scheme}://{host}{port}/{path}" if scheme in ("http", "https") else f"https://{host}/{path}"
    if host == "ssh.dev.azure.com" and len(parts := path.split("/")) == 4:
        base = f"https://dev.azure.com/{parts[1]}/{parts[2]}/_git/{parts[3]}"
    if "/_git/" in base:
        return f"{base}/branchCompare?baseVersion=GC{old}&targetVersion=GC{new}"
    if "gitlab" in host:
        return f"{base}/-/compare/{old}...{new}"
    if host == "bitbucket.org":
        return f"{base}/branches/compare/{new}%0D{old}"
    known = any(word in host for word in ("github", "gitea", "forgejo", "codeberg"))
    return f"{base}/compare/{old}...{new}" if known else ""
