"""A real Prometheus on loopback."""

import contextlib

import urllib3
import yaml

from tests.lab.processes import LOOPBACK, Process, free_port, listens
from tests.lab.programs import program


@contextlib.contextmanager
def prometheus(folder, targets, rule_groups=()):
    """Scrapes `targets` each second. Yields a function that returns the `data` of a path of the HTTP API."""
    (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": list(rule_groups)}))
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "200ms"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "bots", "static_configs": targets}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()

    def ask(path, **fields):
        answer = urllib3.request("GET", f"http://{LOOPBACK}:{port}/api/v1/{path}", fields=fields)
        if answer.status == 503:  # It is still starting.
            return {}
        assert answer.status == 200, (fields, answer.data)
        return answer.json()["data"]

    argv = [program("prometheus"), f"--web.listen-address={LOOPBACK}:{port}"]
    process = Process(argv, folder / "prometheus.log", ready=lambda: listens(port))
    try:
        process.start()
        yield ask
    finally:
        process.stop()
