import subprocess
import sys
from pathlib import Path

HANGS_IN_A_FINALISER = """
import threading

class Stuck:
    def __del__(self):
        threading.Event().wait()

def test_hangs():
    Stuck()
"""


def test_a_test_whose_time_out_is_swallowed_fails(tmp_path):
    (tmp_path / "test_it.py").write_text(HANGS_IN_A_FINALISER)
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.time_limits", "--timeout=2", tmp_path]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False
    )
    assert (result.returncode, "1 failed" in result.stdout) == (1, True), result.stdout
    assert "It outlasted its time limit." in result.stdout
