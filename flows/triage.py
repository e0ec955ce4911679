"""A question about vulnerabilities: parse it, gather, assess, gather again, prioritise, report."""

from pathlib import Path
from typing import Annotated

from prefect import flow
from pydantic import Field

from cve_agent.triage import loop
from cve_agent.triage.report import TriageReport
from cve_agent.triage.settings import DEFAULT_FINDINGS, MAX_RESULTS
from flows.boundary import foreseeable
from flows.parameters import BlockName, ConfigFile, Workspace
from tasks.markdown import PROSE_WIDTH
from tasks.triage import open_context, publish, steps


@flow(name="triage", persist_result=False)
@foreseeable
def triage(
    text: str = "",
    dependencies: list[str] | None = None,
    offline: bool = False,
    limit: Annotated[int, Field(ge=1, le=MAX_RESULTS)] = DEFAULT_FINDINGS,
    data_dir: str | None = None,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
) -> TriageReport:
    """Find the vulnerabilities that a question is about, and rank them by the priority formula.

    Args:
        text: CVE ids, products, vendors or a kind of flaw, in any wording.
        dependencies: Lock files, SBOMs or package directories on the worker, to scan through OSV.
        offline: Use only the knowledge base: no feed and no model.
        limit: List at most this many matches, beside the CVEs that are named or hit a dependency.
        data_dir: The knowledge base's folder on the worker. Empty: as in the settings.
    """
    files = [Path(name).expanduser() for name in dependencies or ()]
    with open_context(config, workspace, blocks, data_dir, create=not offline) as context:
        report = loop.triage(context, text, steps, files=files, offline=offline, limit=limit)
    publish(context, "triage", report.text(PROSE_WIDTH))
    return report
