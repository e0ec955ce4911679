from pathlib import Path

import click

from cli import options
from cli.early_server import start_early

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=_FILE, required=False)
@click.option(
    "--reviewed", is_flag=True, help="Also score every ticket that has a reviewer's verdict or approval."
)
@click.option(
    "--replay",
    is_flag=True,
    help="Also take the build, the SBOM and the packaging repository as they were at the cutoff.",
)
@click.option("--baseline", type=_FILE, help="An earlier JSON report; lists the tickets that changed.")
@options.workers_option
@click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the JSON report to this file.",
)
@options.config_option
@options.workspace_option
@options.blocks_option
def command(
    file: Path | None,
    reviewed: bool,
    replay: bool,
    baseline: Path | None,
    workers: int,
    output: Path | None,
    config: Path | None,
    workspace: Path | None,
    blocks: str | None,
) -> None:
    """Score the agent against resolved or reviewed tickets, and print the table.

    FILE names one ticket per line. Each is rewound to just before people decided it. Nothing is written to
    the tracker or the cache.
    """
    if not (file or reviewed):
        raise click.UsageError("Give a FILE of tickets, or --reviewed.")
    start_early()
    from cli.running import named_services, prefect_session
    from cve_agent.reporting.evaluation.baseline import read_baseline
    from cve_agent.reporting.evaluation.table import as_text
    from cve_agent.reporting.evaluation.ticket_list import read_ticket_list
    from flows.boundary import run_to_end
    from flows.evaluate import evaluate

    with named_services(config, workspace, blocks) as services:
        # Bad input is reported before a server is started.
        services.require()
        keys = read_ticket_list(file, services.settings.jira.project) if file else []
        if baseline:
            read_baseline(baseline)
        with prefect_session():
            report = run_to_end(
                evaluate,
                tickets=keys,
                reviewed=reviewed,
                replay=replay,
                baseline=baseline,
                workers=workers,
                **services.parameters(),
            )
    click.echo(as_text(report))
    if output:
        options.emit(report.model_dump_json(indent=2), output)
    raise SystemExit(1 if report.failed else 0)
