"""The steps of a scan, which the command takes in a loop and the flow as tasks."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cve_agent.base.credentials import Credentials
from cve_agent.base.errors import AgentError, InputError, Unsupported, describe
from cve_agent.base.logs import log_scope, printable
from cve_agent.decisions.scan.finding import Status
from cve_agent.package.spec.settings import ProfileName
from cve_agent.reporting.scan_report import (
    WORST_FIRST,
    NotChecked,
    ScanCounts,
    ScannedPackage,
    ScanReport,
    SortedFinding,
    worst,
)
from cve_agent.reporting.scan_result import Batch, ScanResult
from cve_agent.scan import cache
from cve_agent.scan.catalog import Catalog, Files, Knowledge
from cve_agent.scan.judging import undecided
from cve_agent.scan.package_scan import Outcome, Sources, scan_package
from cve_agent.scan.remote import Remote
from cve_agent.scan.scanner_reports import Reported, read_report
from cve_agent.scan.targets import Target, find_targets
from cve_agent.scan.ties import Ties
from cve_agent.settings import Settings
from cve_agent.triage.settings import DATABASE_FILE

log = logging.getLogger(__name__)
_UNTIED = "Neither its path nor its component and version tie it to one of the packages that were read."


@dataclass(frozen=True)
class Request:
    folders: Sequence[Path]
    advisories: Sequence[Path] = ()
    reports: Sequence[Path] = ()
    offline: bool = False
    profile: ProfileName | None = None
    workspace: Path | None = None
    file_tickets: bool = False
    data_dir: Path | None = None


@contextmanager
def open_scan(request: Request, settings: Settings, credentials: Credentials) -> Iterator["Scan"]:
    """Raises InputError for whatever is wrong with the request, before any package is read."""
    if request.file_tickets and not (request.workspace and (request.workspace / "tickets").is_dir()):
        raise InputError("tickets are filed in a workspace: name a folder that has tickets/ in it")
    targets = find_targets(request.folders, settings.packaging)
    reported = [each for path in request.reports for each in read_report(path)]
    remote = None if request.offline else Remote(settings, credentials)
    with _catalog(request, settings, credentials) as catalog:
        yield Scan(
            request,
            settings,
            targets,
            reported,
            Sources(catalog, remote, Ties(reported, targets), request.workspace),
        )
    cache.trim()


class Scan:
    """A plain class on purpose: Prefect walks the fields of dataclasses and models passed to a task."""

    def __init__(
        self,
        request: Request,
        settings: Settings,
        targets: list[Target],
        reported: list[Reported],
        sources: Sources,
    ) -> None:
        self.request, self.settings, self.targets = request, settings, targets
        self._reported, self._sources = reported, sources

    def package(self, target: Target) -> Outcome:
        """No package stops the others, and one that cannot be read says so."""
        with log_scope(None, target.name):
            try:
                settings = self.settings.for_directory(target.directory, self.request.profile)
                return scan_package(target, settings, self._sources)
            except Unsupported as error:
                return self._unread(target, str(error), is_failure=False)
            except AgentError as error:
                return self._unread(target, str(error))
            except OSError as error:
                return self._unread(target, describe(error))
            except Exception as error:
                log.exception("the scan of this package crashed")
                return self._unread(target, f"the scan crashed with {type(error).__name__}; please report it")

    def result(self, outcomes: Sequence[Outcome]) -> ScanResult:
        answers: dict[Reported, list[Outcome]] = {each: [] for each in self._reported}
        for outcome in outcomes:
            for each in outcome.sorted_as:
                answers[each].append(outcome)
        untied = [undecided(each, None, _UNTIED) for each, tied in answers.items() if not tied]
        batches = [*(outcome.batch for outcome in outcomes), Batch.of(untied)]
        reported = [_sorted(each, answers[each]) for each in self._reported]
        not_checked = [each for outcome in outcomes for each in outcome.not_checked]
        packages = [outcome.package for outcome in outcomes]
        statuses, sorted_as = (
            sum((Counter(each.counts) for each in batches), Counter[Status]()),
            Counter(each.status for each in reported),
        )
        counts = ScanCounts(
            packages=len(packages),
            cached=sum(each.cached for each in packages),
            unread=sum(each.kind == "package" for each in not_checked),
            components=sum(len(each.components) for each in packages),
            affected=statuses["affected"],
            unknown=statuses["unknown"],
            patched=statuses["patched"],
            not_affected=statuses["not_affected"],
            outside_ranges=sum(each.outside_ranges for each in packages),
            not_checked=len(not_checked),
            skipped_advisories=self._sources.catalog.skips.count,
            reported={status: sorted_as[status] for status in WORST_FIRST},
        )
        sources = [*self._sources.catalog.names, *["OSV"] * (not self.request.offline), *self.request.reports]
        skips = self._sources.catalog.skips
        failures = [f"{outcome.package.name}: {each}" for outcome in outcomes for each in outcome.failures]
        if skips.damaged_files:
            failures.append(f"advisories: {skips.damaged_files:,} of the files cannot be read")
        head = ScanReport(
            sources=[printable(str(each)) for each in sources],
            counts=counts,
            findings=[],
            not_checked=not_checked,
            skipped_advisories=skips.listed,
            failures=failures,
            reported=reported,
            packages=packages,
        )
        return ScanResult(head, batches)

    def _unread(self, target: Target, reason: str, *, is_failure: bool = True) -> Outcome:
        name, reason = printable(target.name), printable(reason)
        reported = self._sources.ties.of(target, ())
        log.warning("not read: %s", reason)
        return Outcome(
            ScannedPackage(name=name, spec=target.label),
            Batch.of([undecided(each, target, f"The package cannot be read: {reason}") for each in reported]),
            [
                NotChecked(
                    package=name, spec=target.label, kind="package", reason=f"the whole package: {reason}"
                )
            ],
            dict.fromkeys(reported, "unknown"),
            [reason] * is_failure,
        )


def _sorted(reported: Reported, outcomes: Sequence[Outcome]) -> SortedFinding:
    return SortedFinding(
        scanner=reported.scanner,
        id=reported.id,
        component=reported.purl,
        path=reported.path,
        packages=[each.package.name for each in outcomes],
        status=worst(each.sorted_as[reported] for each in outcomes) if outcomes else "unknown",
    )


@contextmanager
def _catalog(request: Request, settings: Settings, credentials: Credentials) -> Iterator[Catalog]:
    folder, url = settings.triage.folder(request.data_dir), credentials.triage_database_url
    if request.advisories or not (request.data_dir or url or (folder / DATABASE_FILE).exists()):
        yield Files(request.advisories)
        return
    # Imported here, so that a scan against files starts without the database library.
    from cve_agent.triage.store import Store

    with Store(folder, url, create=False) as store:
        yield Knowledge(store)
