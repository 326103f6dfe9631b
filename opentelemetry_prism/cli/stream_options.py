"""The flags that say what an agent CLI's stream does not."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from opentelemetry_prism.agent_clis.runs import Given
from opentelemetry_prism.trajectories.format import LABELS


def _issue(context: click.Context, option: click.Parameter, value: str | None) -> int | str | None:
    digits = (value or "").removeprefix("#")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else value


_OPTIONS = (
    click.option("--repo", help="The repository that the agent worked on."),
    click.option("--issue", callback=_issue, help="The issue that it worked on."),
    click.option("--stage", help="The stage of your pipeline."),
    click.option("--agent-role", "--role", "agent_role", help="Also the agent's name. Default: the backend."),
    click.option("--session-id", help="Default: the stream's own."),
    click.option("--review-round", type=click.IntRange(0), metavar="N", help="The round of review."),
    click.option(
        "--retry-count", type=click.IntRange(0), metavar="N", help="How often the job was tried before."
    ),
    click.option("--prompt", help="The prompt, which most streams do not repeat."),
    click.option(
        "--cwd",
        type=click.Path(path_type=Path),
        default=".",
        help="Where codex ran, to list its skills. Default: here.",
    ),
)


def stream_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them all as `given`."""

    @functools.wraps(command)
    def call(*, prompt: str | None, cwd: Path, **options: Any) -> None:
        labels = {key: options.pop(key) for key in LABELS if key != "backend"}
        command(given=Given(labels, user_input=prompt, cwd=cwd), **options)

    decorated: Callable[..., None] = call
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
