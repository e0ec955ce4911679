"""What the commands of the triage half share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cli import options
from cve_agent.base.identifiers import cve_ids

if TYPE_CHECKING:
    from prefect import Flow

    from cve_agent.triage.update import UpdateReport

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="The knowledge base's folder. Default: triage.data_dir, else the user's data folder.",
)
embed_option = click.option(
    "--embed/--no-embed",
    default=True,
    help="Embed new entries now (the default). Keyword search works either way.",
)


def run_flow(
    flow: "Flow[..., Any]",
    *,
    config: Path | None,
    workspace: Path | None,
    blocks: str | None,
    data_dir: Path | None,
    **parameters: Any,
) -> Any:
    """As a flow run on the configured Prefect server, or else directly: nobody would see a temporary one."""
    from prefect.client.schemas.objects import State

    from cli import running
    from cve_agent.triage.embargo import may_leave
    from cve_agent.triage.entry import plain_ids
    from deployments.connection import is_configured
    from flows.boundary import outcome_of, run_to_end
    from tasks.triage import tracker_of

    with running.named_services(config, workspace, blocks) as services:
        # A run's parameters are stored on the server, which may be someone else's.
        named = cve_ids(" ".join(plain_ids(str(value)) for value in parameters.values()))
        parameters |= {**services.parameters(), "data_dir": data_dir and str(data_dir)}
        if is_configured() and may_leave(named, services.settings.triage, partial(tracker_of, services)):
            with running.prefect_session():
                return run_to_end(flow, **parameters)
        with running.progress_bar():
            outcome = flow.fn(**parameters)
        return outcome_of(outcome) if isinstance(outcome, State) else outcome


def finish_update(report: "UpdateReport", output: Path | None) -> None:
    options.emit(report.model_dump_json(indent=2), output)
    raise SystemExit(1 if report.failures else 0)
