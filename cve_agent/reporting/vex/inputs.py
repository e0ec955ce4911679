"""Reads the files that `run`, `backport`, `sweep` and `scan` write."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cve_agent.base.errors import InputError
from cve_agent.base.identifiers import CVE_ID, PACKAGE_NAME
from cve_agent.base.json_file import read_json
from cve_agent.base.nvr import Nvr
from cve_agent.base.schema import describe
from cve_agent.reporting.scan_report import ScanReport
from cve_agent.reporting.sweep_report import TicketOutcome
from cve_agent.result import InvestigationResult, Verdict

log = logging.getLogger(__name__)


def read_inputs(paths: Iterable[Path]) -> tuple[list[InvestigationResult], list[ScanReport]]:
    results, scans = [], []
    for path in paths:
        data = read_json(path)
        keys = data.keys() if isinstance(data, dict) else set()
        # An eval report has tickets too, but no counts. Its verdicts are about the past.
        if not ("status" in keys or {"counts", "tickets"} <= keys or "not_checked" in keys):
            raise InputError(
                f"{path} is neither the result of `run` or `backport` nor the report of `sweep` or `scan`"
            )
        if data.get("schema_version", 1) != 1:
            raise InputError(f"{path} has a schema_version that this release cannot read")
        try:
            if "not_checked" in keys:
                scans.append(ScanReport.model_validate(data))
            else:
                results += _usable(path, data)
        except ValidationError as error:
            raise InputError(f"{path}: {describe(error)}") from None
    return results, scans


def _usable(path: Path, data: dict[str, Any]) -> list[InvestigationResult]:
    """Those that name a package and a CVE. A ticket that failed comes as a result with the status `error`."""
    usable = []
    for name, result in _results(data):
        if result and result.package and result.cves:
            _check_names(result, f"{path}: {name}")
            usable.append(result)
        else:
            log.warning("%s is left out: its package or CVE is not known", name)
    return usable


def _results(data: dict[str, Any]) -> list[tuple[str, InvestigationResult | None]]:
    if "status" in data:
        result = InvestigationResult.model_validate(data)
        return [(result.ticket or "the result", result)]
    outcomes = TypeAdapter(list[TicketOutcome]).validate_python(data["tickets"])
    return [(outcome.ticket, _failed(outcome) if outcome.error else outcome.result) for outcome in outcomes]


def _failed(outcome: TicketOutcome) -> InvestigationResult | None:
    """A verdict whose write failed does not count either: the package may have changed under it."""
    known = outcome.diagnostic or outcome.result
    return known and known.revised(
        status=Verdict.ERROR, vex_justification=None, file_actions=[], commit_message=None, change_in=None
    )


def _check_names(result: InvestigationResult, where: str) -> None:
    if not all(map(CVE_ID.fullmatch, result.cves)):
        raise InputError(f"{where}: `cves` holds something that is not a CVE id")
    if not PACKAGE_NAME.fullmatch(result.package or ""):
        raise InputError(f"{where}: `package` is not a package name")
    built = Nvr.parse(result.built_nvr or "")
    if result.built_nvr and not (built and PACKAGE_NAME.fullmatch(built.name)):
        raise InputError(f"{where}: `built_nvr` is not name-version-release")
