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
@options.hand_off_option
@options.hand_back_option
@options.config_option
@options.workspace_option
@options.blocks_option
def command(
    key: str,
    output: Path | None,
    hand_off: Path | None,
    hand_back: Path | None,
    config: Path | None,
    workspace: Path | None,
    blocks: str | None,
    **flags: bool,
) -> None:
    """Decide one ticket and print its result.

    KEY is HUM-1234, 1234 or the ticket's URL. If collection fails, the result's status is `error`.
    """
    if hand_off and hand_back:
        raise click.UsageError("--hand-off and --hand-back do not go together.")
    if hand_off:
        from cve_agent.remedies.backport.manual.hand_off import require_unused

        require_unused(hand_off)
    start_early()
    from cli.running import named_services, prefect_session
    from cli.summary import show_tickets
    from cli.ticket_by_hand import hand_back_ticket, hand_off_ticket
    from cve_agent.reporting.sweep_report import TicketOutcome
    from flows.boundary import run_to_end
    from flows.run import run

    with named_services(config, workspace, blocks) as services:
        services.require(submit_mr=flags["submit_mr"])
        key = ticket_key(key, services.settings.jira.project)
        if refused := hand_back and hand_back_ticket(services, key, hand_back):
            outcome = TicketOutcome(ticket=key, result=refused)
        else:
            flags["refresh"] |= bool(hand_back)
            with prefect_session():
                outcome = run_to_end(run, key=key, **flags, **services.parameters())
        show_tickets([outcome])
        result = outcome.result or outcome.diagnostic
        assert result
        options.emit(result.model_dump_json(indent=2), output)
        if hand_off and outcome.result:
            hand_off_ticket(services, key, outcome.result, hand_off)
    raise SystemExit(1 if outcome.error else 0)
