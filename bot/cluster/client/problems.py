"""One line for a failed read: its cause and its remedy."""

from bot.cluster.client.api import Api
from bot.cluster.client.event_loop import run
from bot.cluster.client.http import RequestError
from bot.cluster.kinds import ARGOCD_KINDS, RESOURCES, ApiResource
from bot.errors import UserError
from bot.model.base import Kind
from bot.text.redaction import Redactor


class ClusterAway(UserError):
    """The cluster does not answer. Unlike other errors at start-up, this one may pass by itself."""

    retry_after = 0.0  # the seconds that the cluster asked to be left alone


def explain(
    api: Api, resource: ApiResource, namespace: str, error: RequestError, redactor: Redactor
) -> tuple[str, str]:
    if error.status == 401:
        reason = "it refuses the token or certificate" if str(error) == "Unauthorized" else error.redacted(redactor)
        return f"Cannot sign in to cluster {api.name}: {reason}.", "Renew or repair that context's credentials."
    if error.status == 403 and "cannot impersonate" in str(error):
        remedy = "Grant that context's account the right to impersonate, or remove the `as` fields."
        return f"Cannot sign in to cluster {api.name}: {error.redacted(redactor)}.", remedy
    if error.status == 403:
        cause = f"Reading {resource.name} is forbidden in cluster {api.name}"
        grant = "Grant list and watch on it"
        if namespace:
            return f"{cause}, namespace {namespace}.", f"{grant} with a Role there."
        of_argocd = any(RESOURCES[kind] == resource for kind in ARGOCD_KINDS)
        setting = "STEPWATCH_ARGOCD_NAMESPACES" if of_argocd else "STEPWATCH_NAMESPACES"
        return f"{cause}.", f"{grant} with a ClusterRole, or list the namespaces that you may read in {setting}."
    if error.status:
        return f"Cluster {api.name} fails to give {resource.name}: {error.redacted(redactor)}.", "Check its API server."
    return (
        f"Cannot reach cluster {api.name}: {error.redacted(redactor)}.",
        "Check that context's server address and certificate authority, and the network.",
    )


def require_argocd(api: Api, namespaces: tuple[str, ...], redactor: Redactor) -> None:
    """Raises UserError unless Applications, and sets where their CRD exists, can be listed in one of the namespaces."""
    for kind in (Kind.APPLICATION, Kind.APPLICATION_SET):
        if not require(api, RESOURCES[kind], namespaces, redactor) and kind is Kind.APPLICATION:
            raise UserError(
                f"Argo CD is not installed in cluster {api.name}: it has no applications.argoproj.io. "
                "Set STEPWATCH_CONTEXT to the context where Argo CD runs."
            )


def require(api: Api, resource: ApiResource, namespaces: tuple[str, ...], redactor: Redactor) -> bool:
    """False when the resource is not installed. Raises UserError when it can be listed in none of the namespaces."""
    failures: list[tuple[str, RequestError]] = []
    for namespace in namespaces:
        try:
            if resource.custom and not run(api.serves(resource)):
                return False
            run(api.can_list(resource, namespace))
        except RequestError as error:
            failures.append((namespace, error))
            if error.status != 403:
                break
        else:
            return True
    namespace, failure = failures[-1]
    line = " ".join(explain(api, resource, namespace, failure, redactor))
    if not failure.may_pass:
        raise UserError(line)
    away = ClusterAway(line)
    away.retry_after = failure.retry_after
    raise away
