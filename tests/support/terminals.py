"""The command, on a real terminal."""

import os
import pty
import re
import subprocess
from contextlib import suppress

from tests.support.processes import BIN, environment


def on_terminal(*arguments):
    """What it writes to 80 columns, without the colours."""
    ours, theirs = pty.openpty()
    variables, written = environment(COLUMNS=80, TERM="xterm"), b""
    with subprocess.Popen(
        [BIN / "otel-prism", *arguments], env=variables, stdout=theirs, stderr=theirs
    ) as child:
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end as an error.
            while chunk := os.read(ours, 65536):
                written += chunk
    os.close(ours)
    assert child.returncode == 0, written
    return re.sub(r"\x1b\[[\d;]*m", "", written.decode()).replace("\r\n", "\n")
