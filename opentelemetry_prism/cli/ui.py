"""otel-prism ui"""

import secrets
import socket
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import click
from click.core import ParameterSource

from opentelemetry_prism import settings
from opentelemetry_prism.cli.options import optional_dir_option
from opentelemetry_prism.cli.progress import Progress
from opentelemetry_prism.ui import extra

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

_PORT = click.IntRange(0, 65535)
_RECEIVE_TOKEN = "OTEL_PRISM_RECEIVE_TOKEN"


@click.command()
@click.option("--port", type=_PORT, default=4319, show_default=True, help="0 picks one.")
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="On any but loopback, all data needs the token."
)
@click.option("--token", envvar="OTEL_PRISM_UI_TOKEN", show_envvar=True, help="Default: a new random one.")
@click.option(
    "--trajectories",
    type=click.Path(readable=False, path_type=Path),
    default=lambda: settings.load().trajectory_path,
    help="The trajectory file to show. Default: OTEL_PRISM_TRAJECTORY_LOG_PATH.",
)
@click.option("--receive", is_flag=True, help="Also take OTLP/HTTP traces into the journal.")
@click.option(
    "--receive-host", default="127.0.0.1", show_default=True, help=f"Any but loopback needs {_RECEIVE_TOKEN}."
)
@click.option("--receive-port", type=_PORT, default=4318, show_default=True, help="0 picks one.")
@optional_dir_option
def ui(
    port: int,
    host: str,
    token: str | None,
    trajectories: Path | None,
    directory: Path | None,
    receive: bool = False,
    receive_host: str = "127.0.0.1",
    receive_port: int = 4318,
) -> None:
    """Serve the live panel."""
    try:
        with extra.required():
            import uvicorn

            from opentelemetry_prism.ui.access import Access, is_loopback
            from opentelemetry_prism.ui.routes import build
    except ModuleNotFoundError as error:
        raise click.ClickException(str(error)) from error

    token = token or secrets.token_urlsafe(24)
    for name in ("receive_host", "receive_port"):
        if (
            not receive
            and click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE
        ):
            raise click.UsageError(f"--{name.replace('_', '-')} needs --receive.")
    if receive and port and receive_port == port:
        raise click.UsageError("The receiver needs a port of its own. Choose another --receive-port.")
    app: ASGIApp = build(directory, Access(token, exposed=not is_loopback(host)), trajectories, Progress())
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        receiver = (
            _receiver(stack, directory, token, exposed=not is_loopback(receive_host)) if receive else None
        )
        listeners = [stack.enter_context(_listen(host, port, "--"))]
        lines = [f"The panel is at {_url(host, listeners[0])}/#token={quote(token, safe='')}"]
        if receiver:
            listeners.append(stack.enter_context(_listen(receive_host, receive_port, "--receive-")))
            lines.append(f"OTLP/HTTP traces are taken at {_url(receive_host, listeners[1])}/v1/traces")
            app = _by_port(app, receiver, listeners[1].getsockname()[1])
        click.echo("\n".join(lines))
        config = uvicorn.Config(
            app, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=2, ws="none"
        )
        uvicorn.Server(config).run(listeners)


def _receiver(stack: ExitStack, directory: Path | None, panel_token: str, *, exposed: bool) -> "ASGIApp":
    from opentelemetry_prism.ingest.receiver import Receiver

    config, token = settings.load(), settings.text(_RECEIVE_TOKEN)
    if (directory := directory or config.directory) is None:
        raise click.UsageError("--receive needs a journal, and OTEL_PRISM_DIR turns it off. Pass --dir.")
    if exposed and not token:
        raise click.UsageError(f"A --receive-host other than loopback needs {_RECEIVE_TOKEN}.")
    if token == panel_token:
        raise click.UsageError(f"{_RECEIVE_TOKEN} must differ from the panel's token, or senders could read.")
    receiver = Receiver(config, directory.absolute(), token)
    stack.callback(receiver.close)
    return receiver


def _listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another {flag}port or {flag}host."
        ) from error


def _url(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def _by_port(panel: "ASGIApp", receiver: "ASGIApp", receive_port: int) -> "ASGIApp":
    async def app(scope: "Scope", receive: "Receive", send: "Send") -> None:
        is_for_receiver = scope["type"] == "http" and scope["server"][1] == receive_port
        await (receiver if is_for_receiver else panel)(scope, receive, send)

    return app
