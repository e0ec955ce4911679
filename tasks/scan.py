"""The steps of the `scan` flow, and its page in the Prefect UI."""

import logging
import textwrap
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar, cast

from prefect import Task
from prefect.utilities.annotations import opaque

from blocks.services import current_services
from cve_agent.base.errors import AgentError, describe
from cve_agent.base.files import write_whole
from cve_agent.base.identifiers import PACKAGE_NAME, cve_ids
from cve_agent.reporting import scan_text
from cve_agent.reporting.scan_result import ScanResult
from cve_agent.scan.package_scan import Outcome
from cve_agent.scan.run import Scan
from cve_agent.scan.tickets import with_tickets
from cve_agent.triage.embargo import may_leave
from tasks import markdown
from tasks.policy import step
from tasks.progress import Progress
from tasks.triage import tracker_of

T = TypeVar("T")
_PAGE_ROWS = 200
# The page is too narrow for more columns.
_HEADER = ("Package", "Vulnerability and component", "Why")
log = logging.getLogger(f"cve_agent.{__name__}")


def scan_packages(scan: Scan) -> list[Outcome]:
    """One after the other: the work is computing, and each holds a source tree."""
    total, outcomes = len(scan.targets), []
    progress = Progress(f"0 of {total} packages", total)
    for done, target in enumerate(scan.targets, start=1):
        name = target.name if PACKAGE_NAME.fullmatch(target.name) else f"package {done}"
        outcomes.append(_run("scan-package", partial(scan.package, target), name))
        progress.update(f"{done} of {total} packages", done, total)
    return outcomes


def file_tickets(result: ScanResult) -> ScanResult:
    services = current_services()
    assert services.workspace
    return _run("file-tickets", partial(with_tickets, result, services.workspace, services.settings))


def save_report(result: ScanResult, path: Path) -> None:
    try:
        _run("save-report", partial(write_whole, path, result.json()))
    except OSError as error:
        raise AgentError(f"the report cannot be written: {describe(error)}") from None


def show_scan(result: ScanResult) -> None:
    services, report = current_services(), result.head
    totals, rows = list(scan_text.totals(report, _PAGE_ROWS)), scan_text.rows(result, _PAGE_ROWS)
    details = []
    for status, group in groupby(rows, key=lambda row: row.status):
        details += [f"### {status}", markdown.table(_HEADER, map(_cells, group))]
    if report.not_checked:
        details += ["### Not checked", markdown.prose(scan_text.omissions(report))]
    # A private advisory's CVE may be embargoed, and the server may be someone else's.
    if not may_leave(cve_ids("\n".join(details)), services.settings.triage, partial(tracker_of, services)):
        details = ["The findings may name an embargoed CVE, so only the JSON report has them."]
    log.info("%s", " ".join(totals))
    markdown.show("scan", " ".join(totals), [*totals, *details])


def _cells(row: scan_text.Row) -> list[str]:
    why = markdown.words(textwrap.shorten(row.why, 300, placeholder=" ...", break_on_hyphens=False))
    return [markdown.words(row.package), markdown.words(f"{row.cve} in {row.component}"), why]


def _run(name: str, work: Callable[[], T], run_name: str | None = None) -> T:
    """As a call, because the steps share the loaded advisories, and Prefect would walk every finding."""
    current_services()  # Raises once the run is cancelled.
    options = step(name, retried=False)
    options["task_run_name"] = run_name or name
    return cast(T, Task(lambda call: opaque(call()), **options)(opaque(work)).unwrap())
