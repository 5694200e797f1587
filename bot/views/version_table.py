"""Every tenant's versions, one row each, for a terminal or a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from bot.model.report import Report, Tenant, Visibility
from bot.model.revisions import short_revisions
from bot.views import phrases
from bot.views.document import Table
from bot.views.terminal import one_line

_CSV_HEADER = ("set", "step", "tenant", "app", "verdict", "progress", "serving", "serving_since", "wanted_version",
               "synced_revision", "wanted_revision", "compare_url", "cluster", "namespace", "sight")  # fmt: skip
# Spreadsheets also take the full-width forms as the start of a formula.
_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def as_table(tenants: Sequence[Tenant]) -> Table:
    rows = (
        (
            tenant.app,
            str(tenant.step or "-"),
            tenant.verdict.value if tenant.sight is Visibility.FULL else f"{tenant.verdict} ({tenant.sight})",
            _serving(tenant) or "-",
            short_revisions(tenant.synced_revisions) or "-",
            f"{short_revisions(tenant.wanted_revisions)} {tenant.wanted_version}".strip() or "-",
        )
        for tenant in _worst_first(tenants)
    )
    return Table(("APP", "STEP", "VERDICT", "SERVING", "SYNCED", "GIT WANTS"), tuple(rows))


def as_csv(report: Report, tenants: Sequence[Tenant]) -> str:
    sets = {rollout.key: rollout.name for rollout in report.rollouts}
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(_CSV_HEADER)
    for tenant in _worst_first(tenants):
        row = (
            sets.get(tenant.rollout, ""),
            str(tenant.step or ""),
            tenant.name,
            tenant.app,
            tenant.verdict.value,
            tenant.progress.value,
            _serving(tenant),
            timestamp(tenant.serving_since) or "",
            tenant.wanted_version,
            " ".join(tenant.synced_revisions),
            " ".join(tenant.wanted_revisions),
            tenant.compare_url,
            tenant.cluster,
            tenant.namespace,
            tenant.sight.value,
        )
        writer.writerow(map(_as_text, row))
    return text.getvalue()


def timestamp(at: float | None) -> str | None:
    """RFC 3339 in UTC, for programs. None stands for a time that is unknown or absurd."""
    try:
        return None if at is None else datetime.fromtimestamp(int(at), UTC).isoformat().replace("+00:00", "Z")
    except (OverflowError, ValueError, OSError):
        return None


def _worst_first(tenants: Sequence[Tenant]) -> list[Tenant]:
    rank = {verdict: at for at, verdict in enumerate(phrases.VERDICT_MARKS)}
    return sorted(tenants, key=lambda tenant: rank[tenant.verdict])


def _serving(tenant: Tenant) -> str:
    return ", ".join([f"{version or '?'} ({pods})" for version, pods in tenant.serving])


@lru_cache(maxsize=256)  # Most cells of a large fleet repeat.
def _as_text(cell: str) -> str:
    cell = one_line(cell)
    if ";" in cell:
        # Where the list separator is a semicolon, a spreadsheet begins a new cell after each one.
        return ";".join(map(_as_text, cell.split(";")))
    return f"'{cell}" if cell.lstrip(' "').startswith(_FORMULA) else cell
