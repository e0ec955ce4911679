"""What packages bundle: find the packages, scan each, report, file tickets."""

from pathlib import Path
from typing import Annotated

from prefect import flow
from prefect.client.schemas.objects import State
from pydantic import Field

from blocks.services import open_services
from cve_agent.package.spec.settings import ProfileName
from cve_agent.reporting.scan_result import ScanResult
from cve_agent.scan.run import Request, open_scan
from flows.boundary import failed, foreseeable
from flows.parameters import BlockName, ConfigFile, Workspace
from tasks import scan as tasks


@flow(name="scan", persist_result=False)
@foreseeable
def scan(
    folders: Annotated[list[str], Field(min_length=1)],
    advisories: list[str] | None = None,
    reports: list[str] | None = None,
    offline: bool = False,
    profile: ProfileName | None = None,
    file_tickets: bool = False,
    output: str | None = None,
    data_dir: str | None = None,
    config: ConfigFile = None,
    workspace: Workspace = None,
    blocks: BlockName = None,
) -> ScanResult | State:
    """Find the open CVEs of what packages bundle.

    Args:
        folders: Packages, or trees of them, on the worker.
        advisories: Files or folders of OSV, CVE or NVD records on the worker. Empty: the knowledge base.
        reports: JSON reports of Grype, Trivy or OSV-Scanner on the worker, whose findings are sorted too.
        offline: Ask neither OSV, a forge nor a lookaside cache.
        profile: The distribution. Empty: as in the settings, else what the checkout shows.
        file_tickets: Write a workspace ticket for each affected or unknown CVE, once.
        output: A file on the worker for the whole JSON report.
        data_dir: The knowledge base's folder on the worker. Empty: as in the settings.
    """
    with open_services(config, workspace, blocks) as services:
        request = Request(
            folders=list(map(_path, folders)),
            advisories=list(map(_path, advisories or ())),
            reports=list(map(_path, reports or ())),
            offline=offline,
            profile=profile,
            workspace=services.workspace,
            file_tickets=file_tickets,
            data_dir=_path(data_dir) if data_dir else None,
        )
        with open_scan(request, services.settings, services.credentials) as opened:
            result = opened.result(tasks.scan_packages(opened))
        if file_tickets:
            result = tasks.file_tickets(result)
        tasks.show_scan(result)
        if output:
            tasks.save_report(result, _path(output))
    return failed(result, "; ".join(result.head.failures)) if result.head.failures else result


def _path(text: str) -> Path:
    return Path(text).expanduser()
