from pathlib import Path
from shlex import quote

import click

from cli import options


@click.command()
@click.option(
    "--port", type=click.IntRange(1, 65535), default=4200, show_default=True, help="The local server's port."
)
@options.config_option
@options.workspace_option
def command(port: int, config: Path | None, workspace: Path | None) -> None:
    """Start the Prefect UI, and execute the runs that it or a schedule starts.

    A local server is started unless PREFECT_API_URL names one. Ctrl-C stops it; its history stays.
    """
    from blocks.services import Services
    from deployments.serving import serve

    def announce(url: str, password_file: Path | None) -> None:
        if password_file:
            click.echo(
                f"Log in with the password that this prints: cat {quote(str(password_file))}", err=True
            )
        click.echo(f"Open {url}/deployments and start `run` or `sweep`. Ctrl-C stops.", err=True)

    services = Services(config, workspace, None)
    serve(services, port, announce)
