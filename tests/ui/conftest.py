"""Chromium, and real panels for it to open. Playwright is imported only when a test asks for a browser."""

import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.processes import BIN, environment, run_app
from tests.ui.histories import BILLING, SHOP

PATIENCE_MS = 30_000
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]

TEAM = """
    import contextlib, os, time
    import opentelemetry_prism as prism

    def think():
        with prism.model_call("gpt-4.1", provider="openai") as call:
            time.sleep(0.2)
            call.set_usage(input_tokens=1200, output_tokens=300)

    with prism.agent("planner", group="launch"):
        think()
        with prism.delegate("researcher"), prism.agent("researcher", label="Deep Researcher", group="launch"):
            think()
            with prism.tool("search"):
                time.sleep(0.4)
        prism.message.request("planner", "billing", length=120, remote=True)
    for _ in range(3):
        with contextlib.suppress(TimeoutError), prism.agent("checker"), prism.tool("lookup"):
            raise TimeoutError
    with prism.agent("crasher"):
        think()
        os._exit(0)
"""


@dataclass(frozen=True)
class Panel:
    printed_url: str
    directory: Path
    recorded_by_ms: int

    @property
    def url(self):
        return self.printed_url.partition("#")[0]


@contextmanager
def _no_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OTEL_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    """`serve(program, **variables)` runs a program, and gives a `Panel` that serves its journal."""

    def start(program=None, **variables):
        directory = tmp_path_factory.mktemp("panel") / "journal"
        with _no_settings():
            if program:
                run_app(program, OTEL_PRISM_DIR=directory, **variables)
            command = [BIN / "otel-prism", "ui", "--port", "0"]
            settings = environment(OTEL_PRISM_DIR=directory, **variables)
        server = servers.enter_context(
            subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)
        )
        servers.callback(server.terminate)
        return Panel(server.stdout.readline().split()[-1], directory, round(time.time() * 1000))

    with ExitStack() as servers:
        yield start


@pytest.fixture(scope="session")
def team(serve):
    """A delegation in a room, an unanswered message, an agent that fails, and a lost run.

    It ages while other tests run, so a range shorter than the default must end at `recorded_by_ms`.
    """
    return serve(TEAM)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    path = shutil.which("chromium")
    assert path, "These tests need Chromium on the PATH: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page_errors():
    """Fails the test on a script, console or CSP error. A test that expects some checks and clears it."""
    errors = []
    yield errors
    assert not errors


@pytest.fixture
def page(browser, page_errors):
    context = browser.new_context(viewport={"width": 1280, "height": 800}, timezone_id="UTC")
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("pageerror", lambda error: page_errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and page_errors.append(message.text))
    yield page
    page.unroute_all(behavior="ignoreErrors")
    context.close()


@pytest.fixture
def poll_twice(page):
    """The page loads at once when it comes back into view. By the second reply, it has drawn the first."""

    def poll():
        for _ in range(2):
            with page.expect_response(re.compile(r"api/panel(\?|$)")):
                page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    return poll


@pytest.fixture
def rewrite(page):
    """`rewrite(glob, edit)` lets `edit` change the server's real JSON replies in place."""

    def install(glob, edit):
        def answer(route):
            reply = route.fetch().json()
            edit(reply)
            route.fulfill(json=reply)

        page.route(glob, answer)

    return install


@pytest.fixture(scope="session")
def shop(serve):
    """Three days of runs from two services. `histories.SHOP` says what is in them."""
    panel = serve(SHOP, OTEL_SERVICE_NAME="shop")
    with _no_settings():
        run_app(BILLING, OTEL_PRISM_DIR=panel.directory, OTEL_SERVICE_NAME="billing")
    return panel
