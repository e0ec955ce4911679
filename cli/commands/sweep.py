from pathlib import Path
from typing import Any

import click

from cli import options
from cli.early_server import start_early


@click.command()
@click.option(
    "--limit", type=click.IntRange(min=0), help="Attempt at most this many tickets, the most urgent first."
)
@options.workers_option
@options.output_option
@options.post_comment_option
@options.submit_mr_option
@click.option("--group", is_flag=True, help="Combine each package's backports in one merge request.")
@click.option(
    "--refresh",
    is_flag=True,
    help="Also take analyzed tickets whose evidence has changed, and bypass the cache.",
)
@click.option(
    "--max-cost",
    type=click.FloatRange(min=0),
    metavar="USD",
    help="Start no model call once this much is spent.",
)
@options.config_option
@options.workspace_option
@options.blocks_option
def command(
    output: Path | None, config: Path | None, workspace: Path | None, blocks: str | None, **flags: Any
) -> None:
    """Decide every eligible ticket and print the report."""
    start_early()
    from cli.running import named_services, prefect_session
    from cli.summary import show_sweep
    from flows.boundary import run_to_end
    from flows.sweep import sweep
    from tasks.limits import ensure_limits

    with named_services(config, workspace, blocks) as services:
        services.require(submit_mr=flags["submit_mr"])
        limits = services.settings.limits
        with prefect_session() as is_temporary:
            if is_temporary and "tickets" not in limits.model_fields_set:
                # Nobody shares this server, so the default limit need not hold --workers back.
                ensure_limits(limits.model_copy(update={"tickets": flags["workers"]}))
            report = run_to_end(sweep, **flags, **services.parameters())
    show_sweep(report)
    options.emit(report.model_dump_json(indent=2), output)
    raise SystemExit(1 if report.counts.failed else 0)
