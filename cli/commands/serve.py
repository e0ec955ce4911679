from contextlib import suppress
from pathlib import Path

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
    from platformdirs import user_data_path

    from blocks.services import Services
    from cve_agent.base.scratch import APPLICATION
    from deployments.serving import serve

    def announce(url: str) -> None:
        click.echo(f"Open {url}/deployments and start `run` or `sweep`. Ctrl-C stops.", err=True)

    services = Services(config, workspace, None)
    with suppress(KeyboardInterrupt):
        serve(services, user_data_path(APPLICATION) / "prefect", port, announce)
