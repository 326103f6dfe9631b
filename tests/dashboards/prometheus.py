"""A real Prometheus on loopback."""

import json
import subprocess
import time
from contextlib import contextmanager

import requests

from tests.support.ports import answers, free_port
from tests.support.receiver import wait_until

JOB = "demo"


class Prometheus:
    def __init__(self, address):
        self._url = f"http://{address}"

    def get(self, path, **query):
        answer = requests.get(f"{self._url}/api/v1/{path}", params=query, timeout=30).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def next_scrape(self, after=0):
        """The time of the first good scrape that begins `after` seconds from now, or later."""
        earliest = time.time() + after

        def scrapes():
            found = self.get("query", query="up[5m]")["result"]
            return [at for series in found for at, up in series["values"] if at > earliest and up == "1"]

        wait_until(scrapes)
        return scrapes()[0]


@contextmanager
def scraping(port, rules, directory):
    config = {
        "global": {"scrape_interval": "2s", "scrape_timeout": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": JOB, "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}],
    }
    (directory / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with subprocess.Popen(["prometheus", *flags, "--log.level=warn"], cwd=directory) as process:
        try:
            wait_until(lambda: answers(f"http://{address}/-/ready"))
            yield Prometheus(address)
        finally:
            process.kill()
