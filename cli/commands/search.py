from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from cli import knowledge, options
from cve_agent.triage.settings import MAX_RESULTS, SearchMode

if TYPE_CHECKING:
    from cve_agent.services.tickets.interface import TicketReader


@click.command()
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--limit", type=click.IntRange(1, MAX_RESULTS), default=10, show_default=True, help="Results to list."
)
@click.option(
    "--mode",
    type=click.Choice(get_args(SearchMode)),
    default="hybrid",
    show_default=True,
    help="How to match.",
)
@options.output_option
@knowledge.data_dir_option
@options.config_option
@options.workspace_option
def command(
    text: tuple[str, ...],
    limit: int,
    mode: SearchMode,
    output: Path | None,
    data_dir: Path | None,
    config: Path | None,
    workspace: Path | None,
) -> None:
    """Search the knowledge base by CVE id, keywords and meaning. No feed is contacted."""
    from cve_agent.base.credentials import Credentials
    from cve_agent.settings import load_settings
    from cve_agent.triage.report import search_text
    from cve_agent.triage.search import Searcher
    from cve_agent.triage.store import Store

    settings = load_settings(config, workspace).triage
    with Store(settings.folder(data_dir), Credentials().triage_database_url, create=False) as store:
        report = Searcher(store, settings, tracker=partial(_tracker, config, workspace)).search(
            " ".join(text), limit, mode
        )
    click.echo(search_text(report), err=True)
    options.emit(report.model_dump_json(indent=2), output)


def _tracker(config: Path | None, workspace: Path | None) -> "TicketReader | None":
    # These load Prefect, which most searches do not need.
    from blocks.services import open_services
    from tasks.triage import tracker_of

    with open_services(config, workspace, None) as services:
        return tracker_of(services)
