import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli import options
from cli.early_server import start_early

if TYPE_CHECKING:
    from cve_agent.settings import Settings

_VERDICTS = ("not_affected", "already_fixed", "needs_change", "no_upstream_fix")


@click.command()
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@click.option("--approve", is_flag=True, help="Submit the change that was shown, or confirm the proposal.")
@click.option("--reject", metavar="REASON", help="Refuse the result until its evidence changes.")
@click.option("--verdict", type=click.Choice(_VERDICTS, case_sensitive=False), help="Your own verdict.")
@click.option("--reason", metavar="TEXT", help="Why. --verdict needs it.")
@click.option("--justification", metavar="J", help="For VEX, with not_affected: component_not_present, ...")
@click.option("--reviewer", metavar="NAME", help="Who decides. Default: git's user, else your login name.")
@options.post_comment_option
@options.output_option
@options.config_option
@options.workspace_option
@options.blocks_option
def command(
    keys: tuple[str, ...],
    approve: bool,
    reject: str | None,
    verdict: str | None,
    reason: str | None,
    justification: str | None,
    reviewer: str | None,
    post_comment: bool,
    output: Path | None,
    **origin: Any,
) -> None:
    """Record your decision on tickets, and print the report.

    KEY is as for `run`. KEY@ID, as `queue` gives it, is refused unless the ticket is still as it was shown.
    """
    choices: list[Any] = [
        *["approve"] * approve,
        *["reject"] * (reject is not None),
        *filter(None, [verdict]),
    ]
    if len(choices) != 1:
        raise click.UsageError("Give one of --approve, --reject and --verdict.")
    if verdict and reason is None:
        raise click.UsageError("--verdict needs --reason.")
    if reject is not None and reason is not None:
        raise click.UsageError("--reject takes the reason itself.")
    start_early()
    from cli.running import named_services, prefect_session
    from cli.summary import show_tickets
    from cve_agent.reporting.reviewing import Request, pinned_keys
    from flows.boundary import run_to_end
    from flows.review import review

    with named_services(**origin) as services:
        # Bad input is reported before a server is awaited.
        services.require()
        pinned_keys(tickets := " ".join(keys), services.settings.jira.project)
        by = _this_person(services.settings) if reviewer is None else reviewer
        request = Request.of(choices[0], by, reason or reject, justification)
        with prefect_session():
            report = run_to_end(
                review,
                tickets=tickets,
                decision=request.choice,
                reviewer=request.by,
                reason=request.reason,
                justification=request.justification,
                post_comment=post_comment,
                **services.parameters(),
            )
    show_tickets(report.tickets)
    options.emit(report.model_dump_json(indent=2), output)
    raise SystemExit(1 if any(outcome.error for outcome in report.tickets) else 0)


def _this_person(settings: "Settings") -> str:
    from cve_agent.base.errors import InputError, Unsupported
    from cve_agent.package.spec.packager import PRODUCT, packager_of

    # `build.packager` is left aside: a team shares it, and it signs the agent's own changes.
    try:
        person = packager_of(settings.build.model_copy(update={"packager": None}), Path.cwd())
        return getpass.getuser() if person == PRODUCT else person
    except (Unsupported, KeyError, OSError):
        raise InputError("it is not known who you are; give --reviewer") from None
