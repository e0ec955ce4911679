import shlex
from pathlib import Path

import click

from cli import options


@click.command()
@click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write it as one page, with filters and each change's diff.",
)
@options.output_option
@options.config_option
@options.workspace_option
@options.blocks_option
def command(
    html: Path | None, output: Path | None, config: Path | None, workspace: Path | None, blocks: str | None
) -> None:
    """Print every open ticket with what it needs. It reads the tracker and the store, and decides nothing."""
    from cli.running import named_services
    from cli.summary import show_queue
    from cve_agent.reporting.dashboard.page import html_page

    with named_services(config, workspace, blocks) as services, services.board() as board:
        show_queue(board.report)
        options.emit(board.report.model_dump_json(indent=2), output)
        if html:
            given = [(f"--{name}", value) for name, value in services.parameters().items() if value]
            words = shlex.join(word for pair in given for word in pair)
            options.emit_parts(lambda: html_page(board, words), html)
