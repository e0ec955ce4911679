from pathlib import Path

import click

from cli import options
from cli.early_server import start_early
from cve_agent.base.identifiers import ticket_key


@click.command()
@click.argument("key")
@options.output_option
@options.post_comment_option
@options.submit_mr_option
@click.option("--refresh", is_flag=True, help="Decide again, even if a result is cached.")
@options.config_option
@options.workspace_option
@options.blocks_option
def command(
    key: str,
    output: Path | None,
    config: Path | None,
    workspace: Path | None,
    blocks: str | None,
    **flags: bool,
) -> None:
    """Decide one ticket and print its result.

    KEY is HUM-1234, 1234 or the ticket's URL. If collection fails, the result's status is `error`.
    """
    start_early()
    from cli.running import named_services, prefect_session
    from cli.summary import show_tickets
    from flows.boundary import run_to_end
    from flows.run import run

    with named_services(config, workspace, blocks) as services:
        services.require(submit_mr=flags["submit_mr"])
        key = ticket_key(key, services.settings.jira.project)
        with prefect_session():
            outcome = run_to_end(run, key=key, **flags, **services.parameters())
    show_tickets([outcome])
    options.emit((outcome.result or outcome.diagnostic).model_dump_json(indent=2), output)
    raise SystemExit(1 if outcome.error else 0)
