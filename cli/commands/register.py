import re
from pathlib import Path

import click

from cli import options


@click.command()
@click.option(
    "--blocks", "name", default="default", show_default=True, help="The name to save the blocks under."
)
@options.config_option
def command(name: str, config: Path | None) -> None:
    """Save the blocks, limits and crash automation on the server that PREFECT_API_URL names.

    For work pools, before `prefect deploy --all`. `serve` does this by itself.
    """
    if not re.fullmatch("[a-z0-9-]+", name):
        raise click.BadParameter("use lower-case letters, digits and dashes", param_hint="--blocks")
    from blocks.services import Services
    from deployments.connection import connected
    from deployments.registration import register

    services = Services(config, None, None)
    with connected(None):
        register(services, name)
    click.echo(f"The blocks named {name}, the limits and the crash automation are in place.", err=True)
