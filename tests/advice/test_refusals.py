import pytest

from bot.model.causes import Cause
from tests.demo.recording import Recording

SYNC = "argocd app sync laundries-tenant-a"
PAGE = '{"labels":{' + '"key":"value",' * 900 + '"last":{}}}'


def refused(diagnose, kind, message):
    recording = Recording("admission-webhook-down")
    task = recording.all("Application")[0]["status"]["operationState"]["syncResult"]["resources"][-1]
    task |= {"kind": kind, "message": f'error when patching "/dev/shm/1": {message}'}
    return diagnose(recording).findings[0]


@pytest.mark.parametrize(
    ("message", "says", "advice"),
    [
        ('failed calling webhook "a.example.org": context deadline exceeded', "a.example.org", "pods back"),
        (
            'failed calling webhook "b.example.org": no endpoints available for service "b"',
            "b.example.org",
            "pods back",
        ),
        ('failed calling webhook "c.example.org": x509: certificate has expired', "c.example.org", "certificate"),
        ("conversion webhook for example.org/v1, Kind=Site failed: connection refused", "conversion", "pods back"),
        ("the server has asked for the client to provide credentials", "cannot log in", "Renew the token"),
        ('deployments.apps "web" is forbidden: User "argocd" cannot patch resource', "lacks a permission", "Grant"),
    ],
)
def test_an_outage_during_the_apply_is_no_fault_of_the_change(diagnose, message, says, advice):
    found = refused(diagnose, "Deployment", message)
    assert says in found.summary
    assert advice in found.next_step
    assert (found.definite, bool(found.shared), found.command) == (False, True, SYNC)


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ('admission webhook "p.example.org" denied the request: connection refused is no image', "Meet that policy"),
        ("ValidatingAdmissionPolicy 'replicas' with binding 'all' denied request: too many", "Meet that policy"),
        ('services "web" is forbidden: exceeded quota: objects', "Raise the quota"),
        (
            'Deployment.apps "web" is invalid: spec.replicas: Invalid value: -1',
            "Fix the error above, or revert e8c5444",
        ),
        ('resource mapping not found: no matches for kind "Site" in version "example.org/v1"', "Install the CRD"),
        ("only dynamically provisioned pvc can be resized", "allowVolumeExpansion"),
        ('Apply failed with 1 conflict: conflict with "scaler": .spec.replicas', "out of Git"),
        ("the gatekeeper sneezed", "does not recognise"),
    ],
)
def test_a_refusal_gets_the_advice_that_fits_it(diagnose, message, advice):
    found = refused(diagnose, "Deployment", message)
    assert (found.cause, found.definite, found.excerpt) == (Cause.APPLY_FAILED, True, message)
    assert advice in found.next_step


@pytest.mark.parametrize(
    ("kind", "message", "says", "first"),
    [
        ("Job", f"spec.template: Invalid value: {PAGE}: field is immutable", "spec.template", "delete job web"),
        (
            "Job",
            f"spec.template: Invalid value: core.Spec{PAGE}: field is immutable",
            "spec.template",
            "delete job web",
        ),
        ("Deployment", f"spec.selector: Invalid value: {PAGE}: field is immutable", "spec.selector", ""),
        ("Service", 'spec.clusterIPs[0]: Invalid value: ["None"]: may not change once set', "spec.clusterIPs[0]", ""),
        ("RoleBinding", "roleRef: Invalid value: {}: cannot change roleRef", "roleRef", ""),
        ("ConfigMap", "data: Forbidden: field is immutable when `immutable` is set", "data", ""),
        ("PersistentVolumeClaim", "spec: Forbidden: spec is immutable after creation", "its spec", ""),
        (
            "StatefulSet",
            "spec: Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden",
            "its spec",
            "delete statefulset web --cascade=orphan",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_an_immutable_field_is_named_and_only_a_safe_deletion_is_offered(diagnose, kind, message, says, first):
    found = refused(diagnose, kind, f'{kind} "web" is invalid: {message}')
    assert found.summary.endswith(f"{says} cannot be changed.")
    assert len(found.excerpt) < 200
    assert found.command == (f"kubectl {first} -n laundries-tenant-a && {SYNC}" if first else SYNC)


def test_an_api_server_that_ran_out_of_time_is_not_blamed_on_the_change(diagnose):
    found = refused(diagnose, "Deployment", "Timeout: request did not complete within requested timeout")
    assert found.shared and "admission webhooks" in found.next_step


def test_deleting_is_not_offered_for_an_operators_resource_whose_webhook_guards_a_field(diagnose):
    recording = Recording("admission-webhook-down")
    task = recording.all("Application")[0]["status"]["operationState"]["syncResult"]["resources"][-1]
    message = 'admission webhook "db.example.org" denied the request: spec.engine: field is immutable'
    task |= {"group": "example.org", "kind": "Database", "message": message}
    assert "can destroy what its operator keeps" in diagnose(recording).findings[0].next_step


def test_a_webhook_that_is_down_for_pods_is_shared_between_tenants(diagnose):
    recording = Recording("hook-needs-later-account")
    (event,) = [event for event in recording.all("Event") if event["reason"] == "FailedCreate"]
    event["message"] = 'Error creating: Internal error occurred: failed calling webhook "inject.example.org": EOF'
    assert diagnose(recording).findings[0].shared == "admission webhook inject.example.org"


@pytest.mark.parametrize(
    ("policy", "stays"),
    [("HookSucceeded", True), ("HookSucceeded,BeforeHookCreation", False), ("HookFailed", False), ("", False)],
)
def test_a_failed_hook_that_no_sync_would_replace_must_be_deleted_first(diagnose, policy, stays):
    recording = Recording("hook-failed-3-failed")
    job = recording.one("Job", "setup", "sites-tenant-b")
    job["metadata"]["annotations"]["argocd.argoproj.io/hook-delete-policy"] = policy
    delete = "kubectl delete job setup -n sites-tenant-b && " * stays
    assert diagnose(recording).findings[0].command == f"{delete}argocd app sync sites-tenant-b"


@pytest.mark.parametrize("hook", ["", "PreSync"])
@pytest.mark.parametrize(
    ("group", "kind"),
    [
        ("", "PersistentVolumeClaim"),
        ("apiextensions.k8s.io", "CustomResourceDefinition"),
        ("snapshot.storage.k8s.io", "VolumeSnapshot"),
        ("postgresql.cnpg.io", "Cluster"),
    ],
)
def test_what_holds_data_is_never_offered_for_deletion(diagnose, group, kind, hook):
    recording = Recording("admission-webhook-down")
    task = recording.all("Application")[0]["status"]["operationState"]["syncResult"]["resources"][-1]
    message = f'{kind} "data" is invalid: spec.scope: Invalid value: "x": field is immutable'
    task |= {"group": group, "kind": kind, "message": message} | ({"hookType": hook} if hook else {})
    found = diagnose(recording).findings[0]
    assert "can destroy" in found.next_step
    assert "delete" not in found.next_step + found.command
