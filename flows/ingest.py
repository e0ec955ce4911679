"""Files into the knowledge base: read each, extract or parse, store, embed."""

from functools import partial
from pathlib import Path
from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from cve_agent.triage.context import Context
from cve_agent.triage.ingest.files import ingest_file
from cve_agent.triage.progress import Counts, Progress
from cve_agent.triage.update import UpdateReport
from flows.boundary import failed, foreseeable
from flows.parameters import BlockName, ConfigFile, Workspace
from tasks import triage as tasks


@flow(name="ingest", persist_result=False)
@foreseeable
def ingest(
    files: Annotated[list[str], Field(min_length=1)],
    embed: bool = True,
    data_dir: str | None = None,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
) -> UpdateReport | State:
    """Load advisories and feed files into the knowledge base.

    Args:
        files: On the worker: PDF, HTML or text, or NVD, KEV, OSV, CVE or EPSS data (packed, or a folder).
        embed: Embed the new entries now. Keyword search works either way.
        data_dir: The knowledge base's folder on the worker. Empty: as in the settings.
    """
    with tasks.open_context(config, workspace, blocks, data_dir) as context:
        outcomes = [
            tasks.load(name, partial(_read, context, Path(name)), label=f"File {number} of {len(files)}")
            for number, name in enumerate(files, 1)
        ]
        report = UpdateReport(sources=outcomes, model_usage=context.model_usage)
        if embed:
            report = tasks.embed(context, report)
    tasks.publish(context, "ingest", report.text())
    return failed(report, "; ".join(report.failures)) if report.failures else report


def _read(context: Context, path: Path, progress: Progress) -> Counts:
    # The model calls inside are retried; reading a file again would not mend it.
    return tasks.run_step(
        "read file", partial(ingest_file, context, path.expanduser(), tasks.steps, progress), retried=False
    )
