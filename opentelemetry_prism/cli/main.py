"""The command group. Exit status: 0 done, 1 the job failed, 2 wrong call."""

import atexit
import gc
import sys
from importlib import import_module

import click

from opentelemetry_prism.cli.terminal import discard_stdout
from opentelemetry_prism.version import __version__

# Each is a module of this package that defines a click command of the same name. Help keeps this order.
_COMMANDS = (
    *("run", "demo", "ui", "runs", "show", "stats", "sql", "window", "health", "alerts", "digest"),
    *("trajectories", "status", "flush", "export", "import", "doctor"),
)
# A keyword cannot name a function.
_MODULES = {"import": "import_files"}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = _MODULES.get(cmd_name, cmd_name)
        command: click.Command = getattr(import_module(f"{__package__}.{name}"), name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError as error:
            discard_stdout()
            raise click.ClickException("The output was closed before all of it was written.") from error
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="otel-prism")
@click.pass_context
def main(context: click.Context) -> None:
    """Trace Python programs that run AI agents, and read what they recorded."""
    # Readers build many objects and few cycles. At the default, looking for those is much of their time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A traced program passes its tracing on to the commands that it starts. Only the demo wants spans.
    if "opentelemetry.instrumentation" in sys.modules and context.invoked_subcommand != "demo":
        from opentelemetry.instrumentation.utils import suppress_instrumentation

        context.with_resource(suppress_instrumentation())
