"""Links into Argo CD's web interface. Its application page reads `deploy`, `operation`, `node` and `tab`."""

from urllib.parse import quote, urlencode

from bot.model.report import Tenant

OPEN, SYNC = "Open in Argo CD", "Sync in Argo CD"


def app_page(base_url: str, tenant: Tenant) -> str:
    """The app's page, or nothing if Argo CD's address is not set."""
    if not base_url:
        return ""
    return f"{base_url.rstrip('/')}/applications/{quote(tenant.app_namespace, safe='')}/{quote(tenant.app, safe='')}"


def panels(base_url: str, tenant: Tenant) -> tuple[tuple[str, str], ...]:
    """The label and URL of the panel that helps now, and of the diff if there is one."""
    if not (page := app_page(base_url, tenant)):
        return ()
    retries = [finding.retry for finding in tenant.findings if finding.retry]
    if tenant.syncing or any(retry.will_retry for retry in retries):
        first = OPEN, f"{page}?operation=true"
    elif retries or any(finding.command.startswith("argocd app sync ") for finding in tenant.findings):
        # Only where the next step is a sync. A tenant that merely waits must not be synced by hand.
        first = SYNC, f"{page}?deploy=all"
    else:
        first = OPEN, page
    diff = urlencode({"node": f"argoproj.io/Application/{tenant.key}/0", "tab": "diff"})
    return (first, ("Diff", f"{page}?{diff}")) if tenant.sync_status == "OutOfSync" else (first,)
