"""otel-prism ui"""

import secrets
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import click

from opentelemetry_prism import settings
from opentelemetry_prism.cli.options import optional_dir_option
from opentelemetry_prism.cli.progress import Progress
from opentelemetry_prism.ui import extra


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=4319, show_default=True, help="0 picks one.")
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
@optional_dir_option
def ui(port: int, host: str, token: str | None, trajectories: Path | None, directory: Path | None) -> None:
    """Serve the live panel."""
    try:
        with extra.required():
            import uvicorn

            from opentelemetry_prism.ui.access import Access, is_loopback
            from opentelemetry_prism.ui.routes import build
    except ModuleNotFoundError as error:
        raise click.ClickException(str(error)) from error

    token = token or secrets.token_urlsafe(24)
    app = build(directory, Access(token, exposed=not is_loopback(host)), trajectories, Progress())
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from error
    address = f"[{host}]" if ":" in host else host
    click.echo(f"The panel is at http://{address}:{listener.getsockname()[1]}/#token={quote(token, safe='')}")
    config = uvicorn.Config(app, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=2)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
