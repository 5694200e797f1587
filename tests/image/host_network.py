"""A post-renderer for helm, which moves the bot's pod into its node's network and changes nothing else."""

import sys
from urllib.parse import urlsplit

import yaml


def main(api_server):
    objects = [obj for obj in yaml.safe_load_all(sys.stdin) if obj]
    (pod,) = (obj["spec"]["template"]["spec"] for obj in objects if obj["kind"] == "Deployment")
    pod["hostNetwork"] = True
    # The API server's own address also works on a node that has no proxy for Services.
    server = urlsplit(api_server)
    pod["containers"][0]["env"] += [
        {"name": "KUBERNETES_SERVICE_HOST", "value": server.hostname},
        {"name": "KUBERNETES_SERVICE_PORT", "value": str(server.port or 443)},
    ]
    yaml.safe_dump_all(objects, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
