import json
import signal
import subprocess
import sys

import pytest

from tests.support.processes import BIN, environment, otel_prism, otel_prism_json, run_app


def test_program_is_traced_even_when_another_distro_is_chosen_and_path_lacks_the_launcher():
    source = "import opentelemetry_prism as prism\nwith prism.agent('helper'): pass"
    otel_prism("run", "--", sys.executable, "-c", source, PATH="/nowhere", OTEL_PYTHON_DISTRO="other")
    assert otel_prism_json("show")["name"] == "helper"


@pytest.mark.parametrize("separator", [["--"], []])
def test_program_keeps_its_arguments_input_and_exit_status(separator):
    source = "import json, sys; print(json.dumps([*sys.argv[1:], input()])); sys.exit(7)"
    arguments = ["--help", "--exporter", "--", "a b", "", "--version"]
    result = otel_prism(
        "run", *separator, sys.executable, "-c", source, *arguments, status=7, stdin="typed\n"
    )
    assert json.loads(result.stdout) == [*arguments, "typed"]


def test_program_is_the_process_that_gets_signals():
    source = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
    command = [BIN / "otel-prism", "run", "--", sys.executable, "-c", source]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        pid = int(process.stdout.readline())
        process.terminate()
    assert (pid, process.returncode) == (process.pid, -signal.SIGTERM)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Missing argument"),
        (["no-such-program"], "'no-such-program' is not a program"),
        (["agent.py"], "otel-prism run -- python agent.py"),
    ],
)
def test_a_missing_program_is_a_clear_error(arguments, message):
    assert message in otel_prism("run", "--", *arguments, status=2).stderr


def test_where_a_process_cannot_be_replaced_the_childs_status_is_passed_on_also_after_ctrl_c():
    child = """if True:
        import os, signal, sys, opentelemetry_prism as prism
        with prism.agent("helper"):
            os.kill(os.getppid(), signal.SIGINT)
        sys.exit(7)
    """
    source = f"""
        import sys
        from opentelemetry_prism.cli import run
        run._CAN_REPLACE_PROCESS = False
        run.run([sys.executable, "-c", {child!r}])
    """
    run_app(source, instrument=False, status=7)
    assert otel_prism_json("show")["name"] == "helper"
