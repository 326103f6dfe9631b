"""Where the agent CLIs keep their session files."""

import os
from pathlib import Path


def default_folders() -> list[Path]:
    """Some may not exist."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - this one does not raise where there is no home
    claude = _named("CLAUDE_CONFIG_DIR") or home / ".claude"
    codex = _named("CODEX_HOME") or home / ".codex"
    gemini = _named("GEMINI_CLI_HOME") or home
    # The second is where it writes from inside the sandbox of macOS.
    projects = (gemini / ".gemini" / "tmp", gemini / ".cache" / ".gemini" / "tmp")
    return [
        claude / "projects",
        codex / "sessions",
        codex / "archived_sessions",
        *sorted(chats for folder in projects for chats in folder.glob("*/chats")),
    ]


def _named(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(os.path.expanduser(value)) if value else None  # noqa: PTH111 - as above
