"""The moment between two recordings at which Argo CD has seen a commit, and no tenant has synced it."""

from tests.demo.recording import Recording


def pushed(before="hook-failed-1-before", after="hook-failed-2-retrying"):
    recording, later = Recording(before), Recording(after)
    for app in recording.all("Application"):
        status, commit = app["status"], later.one("Application", app["metadata"]["name"])["status"]["sync"]["revision"]
        status["sync"] |= {"status": "OutOfSync", "revision": commit}
        for resource in status["resources"]:
            if resource["kind"] == "Deployment":
                resource["status"] = "OutOfSync"
    return recording
