from datetime import datetime
from pathlib import Path
from typing import Any

import click

from cli import knowledge, options
from cve_agent.triage.settings import FEEDS


@click.command()
@click.option(
    "--feed", type=click.Choice(FEEDS, case_sensitive=False), multiple=True, help="Only this feed; repeats."
)
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="Read NVD's changes back to this day. Default: go on from the last sync, or read all of NVD.",
)
@knowledge.embed_option
@options.output_option
@knowledge.data_dir_option
@options.config_option
@options.workspace_option
@options.blocks_option
def command(feed: tuple[str, ...], since: datetime | None, output: Path | None, **flags: Any) -> None:
    """Bring the knowledge base up to date with KEV, EPSS and NVD.

    This product uses the NVD API but is not endorsed or certified by the NVD.
    """
    from flows.sync import sync

    report = knowledge.run_flow(sync, feeds=list(feed), since=since and since.date(), **flags)
    knowledge.finish_update(report, output)
