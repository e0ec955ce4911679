"""The public feeds into the knowledge base: KEV, EPSS, NVD by window and page, then embedding."""

from datetime import date, datetime
from functools import partial

from prefect import flow
from prefect.client.schemas.objects import State

from cve_agent.triage.context import Context
from cve_agent.triage.progress import Counts, Progress
from cve_agent.triage.settings import FEEDS, Feed
from cve_agent.triage.sync import start_of, sync_epss, sync_kev, sync_nvd
from cve_agent.triage.update import UpdateReport
from flows.boundary import failed, foreseeable
from flows.parameters import BlockName, ConfigFile, Workspace
from tasks import triage as tasks


@flow(name="sync", persist_result=False)
@foreseeable
def sync(
    feeds: list[Feed] | None = None,
    since: date | None = None,
    embed: bool = True,
    data_dir: str | None = None,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
) -> UpdateReport | State:
    """Bring the knowledge base up to date with KEV, EPSS and NVD. A run that was stopped is continued.

    Args:
        feeds: The feeds to read. Empty: all three.
        since: Read NVD's changes back to this day. Empty: go on from the last sync, or read all of NVD.
        embed: Embed the new entries now. Keyword search works either way.
        data_dir: The knowledge base's folder on the worker. Empty: as in the settings.
    """
    start = start_of(since) if since else None
    with tasks.open_context(config, workspace, blocks, data_dir) as context:
        chosen = [feed for feed in FEEDS if feed in (feeds or FEEDS)]
        report = UpdateReport(
            sources=[tasks.load(feed, partial(_read, context, feed, start)) for feed in chosen]
        )
        if embed:
            report = tasks.embed(context, report)
    tasks.publish(context, "sync", report.text())
    return failed(report, "; ".join(report.failures)) if report.failures else report


def _read(context: Context, feed: Feed, since: datetime | None, progress: Progress) -> Counts:
    if feed == "kev":
        return tasks.steps("kev", partial(sync_kev, context))
    if feed == "epss":
        return tasks.steps("epss", partial(sync_epss, context, progress))
    return sync_nvd(context, tasks.steps, since, progress)
