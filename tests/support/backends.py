"""Real servers on loopback, each from a virtual environment of its own that a variable names."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from tests.support.ports import answers, free_port

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Server:
    """`stop()` and `start()` keep the port and the stored data, as a restart in production does."""

    def __init__(self, directory, variables):
        self.directory = directory
        self.directory.mkdir(parents=True, exist_ok=True)
        self._variables = variables
        self._process = None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self):
        raise NotImplementedError

    def start(self, timeout=240):
        log = self.directory / "server.log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [*self.command(), "--host", "127.0.0.1", "--port", str(self.port)],
                cwd=self.directory,
                env=inherited | self._variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + timeout
            while not self._healthy():
                assert self._process.poll() is None, f"the server exited:\n{log.read_text()}"
                assert time.monotonic() < deadline, f"the server is not ready:\n{log.read_text()}"
                time.sleep(0.2)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        return self

    def stop(self, how=signal.SIGTERM):
        """Signals the server and its workers, and returns once the port is closed."""
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, how)
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        while self._healthy():
            time.sleep(0.05)

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _healthy(self):
        return answers(f"{self.url}/health")


class MLflow(Server):
    def __init__(self, directory):
        self._program = _program("PRISM_TEST_MLFLOW_ENV", "mlflow")
        offline = {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "DO_NOT_TRACK": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        super().__init__(directory, offline)

    def command(self):
        storage = ["--backend-store-uri", "sqlite:///mlflow.db", "--artifacts-destination", "artifacts"]
        return [self._program, "server", "--workers", "1", *storage]

    @property
    def exporter_variables(self):
        """What sends a program's spans here. MLflow takes no metrics or logs."""
        return {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{self.url}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "x-mlflow-experiment-id=0",
        }

    def trace(self, trace_id):
        """The stored trace, with `trace_info` and `spans`, or None."""
        query = {"trace_id": f"tr-{trace_id}", "allow_partial": "true"}
        response = requests.get(f"{self.url}/api/3.0/mlflow/traces/get", params=query, timeout=30)
        if response.status_code == 404:
            return None
        response.raise_for_status()
        return response.json()["trace"]


class LocalModel(Server):
    """A small real model behind the OpenAI API. The first start downloads it."""

    def __init__(self, directory):
        self._program = _program("PRISM_TEST_MODEL_ENV", "transformers")
        super().__init__(directory, {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"})

    def command(self):
        return [self._program, "serve", MODEL, "--device", "cpu"]

    @property
    def client_variables(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": "unused", "OPENAI_MODEL": MODEL}


def _program(variable, name):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a virtual environment that has {name} (see tests/real/README.md)")
    program = Path(os.environ[variable]).absolute() / "bin" / name
    assert program.exists(), f"{variable} names an environment without {program}"
    return str(program)
