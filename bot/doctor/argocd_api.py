"""The check of Argo CD's own API: the token, and its rights to manifests and logs."""

from bot.cluster.client.http import RequestError
from bot.cluster.fleet.fetch.argocd import ArgoCDApi
from bot.doctor.check import Check
from bot.model.argocd import App
from bot.text.redaction import Redactor

_SUBJECT = "Argo CD's API"
_REMEDIES = {
    401: "Make a new token with `argocd account generate-token` and set STEPWATCH_ARGOCD_TOKEN.",
    403: "Give its account `applications, get` and `logs, get` in argocd-rbac-cm.",
}


def check_argocd_api(argocd: ArgoCDApi, apps: list[App], redactor: Redactor) -> Check:
    app, name = next((app for app in apps if app.revisions and not app.conditions), None), ""
    try:
        name = argocd.username()
        if app:
            argocd.desired(app, app.revisions)
            if not argocd.may_read_logs(app):
                return Check(_SUBJECT, None, f"Signed in as {name}, who may not read logs.", _REMEDIES[403])
    except RequestError as error:
        if app and name and error.status not in _REMEDIES:
            detail = f"Signed in as {name}, but asking about {app.name} failed: {error.redacted(redactor)}."
            return Check(_SUBJECT, None, detail, "Look at that app in Argo CD.")
        remedy = _REMEDIES.get(error.status, "Check its URL, and STEPWATCH_ARGOCD_CA_FILE for a private authority.")
        return Check(_SUBJECT, False, f"Cannot use it: {error.redacted(redactor)}.", remedy)
    return Check(_SUBJECT, True, f"signed in as {name}")
