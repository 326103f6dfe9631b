"""The tools and skills that codex is offered, which its stream does not list."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# The defaults of `codex exec` 0.142. Other versions, feature flags and MCP servers change the real set.
BASELINE_TOOLS = (
    *("exec_command", "write_stdin", "update_plan", "request_user_input", "view_image", "web_search"),
    *("multi_agent_v1", "get_goal", "create_goal", "update_goal"),
)

_SKILL_FOLDERS = (".agents/skills", ".codex/skills")
_SKILL_FILE = re.compile(r"skills[/\\]+(?:\.system[/\\]+)?([\w.:-]{1,128})[/\\]+SKILL\.md\b")


def skills_available(cwd: Path) -> Iterator[str]:
    """In the directory and, inside a repository, up to its root. Only names are read."""
    with suppress(OSError):
        cwd = cwd.resolve()
        places = [cwd, *cwd.parents]
        root = next((at for at, place in enumerate(places) if os.path.lexists(place / ".git")), 0)
        for place in places[: root + 1]:
            for folder in _SKILL_FOLDERS:
                yield from sorted(file.parent.name for file in (place / folder).glob("*/SKILL.md"))


def skills_read_by(command: str) -> Iterator[str]:
    yield from _SKILL_FILE.findall(command)
