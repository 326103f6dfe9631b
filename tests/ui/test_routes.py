import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import datetime, timezone

import pytest
import requests
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

import opentelemetry_prism as prism
from tests.support.history import record_history
from tests.support.processes import BIN, environment, otel_prism, otel_prism_json, run_app
from tests.support.receiver import wait_until
from tests.ui.records import examples


@contextmanager
def command(*options):
    """The URL and token of a real `otel-prism ui`."""
    arguments = [BIN / "otel-prism", "ui", "--port", "0", *options]
    with subprocess.Popen(arguments, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1].replace("0.0.0.0", "127.0.0.1").split("#token=")
        finally:
            process.terminate()


@contextmanager
def mounted(**options):
    app = Starlette(routes=[Mount("/agents", prism.ui.create_app(**options))])
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="error"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/agents/"
    finally:
        server.should_exit = True
        thread.join()


def test_routes_answer_what_the_commands_print():
    otel_prism("demo")
    to = int(time.time() * 1000)
    with command() as (url, _):
        for name in ("window", "health", "alerts", "digest"):
            answer = requests.get(f"{url}api/timeline/{name}", {"to": to, "window_ms": 600_000}).json()
            assert answer == otel_prism_json(name, "--to", to, "--last", "10m")
        runs = requests.get(f"{url}api/runs").json()
        assert runs == otel_prism_json("runs")
        run_id = runs["runs"][0]["run_id"]
        assert requests.get(f"{url}api/runs/{run_id}").json() == otel_prism_json("show", run_id)
        export = requests.get(f"{url}api/timeline/export", {"names": "true", "service_name": "s"})
        assert export.text == otel_prism("export", "--names", "--service-name", "s").stdout
        assert requests.get(f"{url}api/timeline/export", {"to": to - 10**7}).json() == {"resourceSpans": []}
        assert requests.get(f"{url}api/timeline/alerts", {"to": to - 1, "window_ms": 600_000}).json()["stale"]


def test_an_earlier_range_of_the_panel_has_one_answer_whatever_was_asked_before():
    now = int(time.time() * 1000)
    run_app("import opentelemetry_prism as prism\nfor _ in range(3): prism.agent('a').start().end(OSError())")
    with mounted() as url:
        first, later, again = (
            requests.get(f"{url}api/panel", {"to": to}).json() for to in (now, int(time.time() * 1000), now)
        )
    assert (first["alerts"]["open"], len(later["alerts"]["open"])) == ([], 1)
    assert again["alerts"] == first["alerts"]
    assert again["present"]["alerts"]["open"] == later["alerts"]["open"]


def test_routes_take_the_flags_of_runs_and_stats(journal_dir):
    record_history(journal_dir)
    to = datetime.now(timezone.utc).isoformat()
    period = {"last": "7d", "to": to, "service_version": "1.1"}
    questions = {
        "runs": period | {"tenant": "acme", "sort": "cost", "limit": 1, "offset": 1, "model": ""},
        "stats": period | {"by": "model,tenant", "rating": 1},
    }
    with mounted() as url:
        answers = {name: requests.get(f"{url}api/{name}", query).json() for name, query in questions.items()}
        compared = requests.get(f"{url}api/stats", {"by": "user", "last": "7d", "compare": "true"}).json()
    for name, query in questions.items():
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in query.items() if value]
        assert answers[name] == otel_prism_json(name, *flags)
    assert (answers["runs"]["total"], [run["name"] for run in answers["runs"]["runs"]]) == (2, ["support"])
    assert [(row["key"], row["count"]) for row in answers["stats"]["rows"]] == [(["gpt-4.1", "acme"], 3)]
    assert (compared["total"]["count"], compared["total"]["previous"]["count"]) == (4, 1)


def test_the_panel_only_reads_and_explains_each_refusal():
    table = [
        ("GET", "", {}, 200),
        ("GET", "api/runs", {"Host": "localhost:1"}, 200),
        ("POST", "api/runs", {}, 405),
        ("GET", "", {"Host": "rebound.example"}, 403),
        ("GET", "api/runs", {"Host": "localhost.rebound.example"}, 403),
        ("GET", "api/runs", {"X-Forwarded-For": "192.0.2.1"}, 401),
        ("GET", "api/runs/missing", {}, 404),
        ("GET", "api/runs?limit=0", {}, 400),
        *(
            ("GET", f"api/{question}", {}, 400)
            for question in (
                *(
                    "runs?sort=luck",
                    "runs?offset=-1",
                    "runs?offset=1e30",
                    "runs?status=fine",
                    "runs?rating=x",
                ),
                *("runs?last=soon", "runs?to=then", "runs?to=0001-01-01", "stats", "stats?by=model,tool"),
                "stats?by=day&compare=true",
            )
        ),
        ("GET", "api/timeline/window?window_ms=5", {}, 400),
        ("GET", "api/timeline/health?to=nan", {}, 400),
    ]
    with command() as (url, _):
        for method, path, headers, status in table:
            answer = requests.request(method, url + path, headers=headers)
            assert answer.status_code == status, path
            assert answer.headers["content-security-policy"].startswith("default-src 'none'")
            assert status == 200 or answer.json()["error"]


def test_beyond_loopback_all_data_needs_the_token():
    with command("--host", "0.0.0.0") as (url, token):
        given = [{}, {"Authorization": "Bearer wröng"}, {"Authorization": f"Bearer {token}"}]
        assert [requests.get(f"{url}api/panel", headers=each).status_code for each in given] == [
            401,
            401,
            200,
        ]


@pytest.mark.parametrize(("token", "status"), [(None, 401), ("secret", 200)])
def test_a_mounted_panel_serves_its_page_and_guards_a_proxied_request(token, status):
    headers = {"Host": "ops.example", "X-Forwarded-For": "192.0.2.1", "Authorization": "Bearer secret"}
    with mounted(token=token, allowed_hosts=["ops.example"]) as url:
        assert "text/html" in requests.get(url).headers["content-type"]
        assert requests.get(f"{url}api/timeline/health").json()["ok"]
        assert requests.get(f"{url}api/runs", headers=headers).status_code == status


def test_a_taken_port_and_a_missing_extra_say_what_to_do():
    with command() as (url, _):
        assert "--port" in otel_prism("ui", "--port", url.split(":")[2].strip("/"), status=1).stderr
    source = """
        import sys
        sys.modules["uvicorn"] = None
        from opentelemetry_prism.cli.main import main
        main(["ui"])
    """
    assert "[ui]" in run_app(source, instrument=False, status=1).stderr


def test_trajectories_always_need_the_token_and_answer_what_the_commands_print(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_PRISM_TRAJECTORY_LOG_PATH", str(tmp_path / "runs.jsonl"))
    for record in examples():
        prism.trajectories.append(record)
    with command() as (url, token):
        for path in (
            "trajectories",
            f"trajectories/{record['run_id']}",
            "panel/trajectory",
            "panel/recorded",
        ):
            assert requests.get(f"{url}api/{path}", {"token": "wrong"}).status_code == 401

        def get(path="", **query):
            return requests.get(f"{url}api/trajectories{path}", query | {"token": token})

        listed = otel_prism_json("trajectories", "list", "--repo", "acme/shop", "--issue", "41")
        assert get(repo="acme/shop", issue="#41").json() == listed and len(listed["runs"]) == 2
        assert get(f"/{record['run_id'][:8]}").json() == otel_prism_json("trajectories", "show") == record
        assert [each.status_code for each in (get("/missing"), get(limit=0), get(offset=-1))] == [
            404,
            400,
            400,
        ]


@pytest.mark.parametrize(
    ("asked", "token", "status"), [(False, "secret", 404), (True, None, 401), (True, "secret", 200)]
)
def test_a_mounted_panel_serves_trajectories_only_when_asked_to(tmp_path, monkeypatch, asked, token, status):
    monkeypatch.setenv("OTEL_PRISM_TRAJECTORY_LOG_PATH", str(path := tmp_path / "runs.jsonl"))
    prism.trajectories.append({"user_input": "canary"})
    with mounted(token=token, trajectories=path if asked else None) as url:
        answer = requests.get(f"{url}api/trajectories", headers={"Authorization": "Bearer secret"})
    assert (answer.status_code, "canary" in answer.text) == (status, status == 200)


def test_a_mounted_panel_expands_a_home_path_and_says_how_to_give_its_token(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert prism.trajectories.append({"repo": "shop"}, "~/t.jsonl") and (tmp_path / "t.jsonl").exists()
    with mounted(token="a+b", trajectories="~/t.jsonl") as url:
        assert requests.get(url + "api/trajectories", {"token": "a+b"}).json()["total"] == 1
        assert "#token=" in requests.get(url + "api/trajectories").json()["error"]
