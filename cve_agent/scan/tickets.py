"""Files a workspace ticket for each package and CVE that a scan leaves open."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import yaml

from cve_agent.base.component import Component
from cve_agent.base.errors import describe
from cve_agent.base.files import folder_lock, write_whole
from cve_agent.base.identifiers import CVE_ID, PACKAGE_NAME
from cve_agent.base.logs import printable
from cve_agent.package.distribution import release_in
from cve_agent.reporting.scan_report import Filing, ScanFinding
from cve_agent.reporting.scan_result import ScanResult
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.signs import signs_of
from cve_agent.services.tickets.folder import FolderReader
from cve_agent.settings import Settings

# Brackets would name a stream, an id another CVE, and the word an embargo.
_PLAIN_TITLE = re.compile(r"(?!.*(?:cve-|embargo))[\w ,./()'+-]{1,120}", re.IGNORECASE)
_MAX_LINE = 500


def with_tickets(result: ScanResult, workspace: Path, settings: Settings) -> ScanResult:
    """The tickets themselves say what is filed, so a scan that is repeated or cut short doubles none."""
    filings, failures = [], list(result.head.failures)
    with folder_lock(workspace / "tickets"):
        folder = _Folder(workspace, settings)
        for (package, cve), findings in _open_findings(result):
            try:
                filings.append(folder.file(findings))
            except OSError as error:
                filings.append(Filing(package=package, cve=cve, outcome="not_filed", reason=describe(error)))
                failures.append(f"{package}: the ticket for {cve} cannot be written: {error.strerror}")
    return ScanResult(
        result.head.model_copy(update={"tickets": filings, "failures": failures}), result.batches
    )


def _open_findings(result: ScanResult) -> Iterator[tuple[tuple[str, str], list[ScanFinding]]]:
    for batch in result.batches:
        groups: dict[tuple[str, str], list[ScanFinding]] = {}
        for each in batch.findings(["affected", "unknown"]):
            groups.setdefault((each.package, each.cve), []).append(each)
        yield from groups.items()


class _Folder:
    def __init__(self, workspace: Path, settings: Settings) -> None:
        self._workspace, self._settings = workspace, settings
        reader = FolderReader(workspace, settings.jira, settings.triage.embargoed)
        self._secret = reader.embargoed_cves | reader.embargo.cves
        self._covered = {
            self._subject(entry.package, entry.stream, cve): entry.key
            for entry in reader.queue()
            for cve in entry.cves
            if entry.package
        }
        # What was written for a ticket that is gone would pass for the new one's.
        names = (path.name for pattern in ("tickets/*", "out/*/*") for path in workspace.glob(pattern))
        key = re.compile(
            rf"(?<![a-z]){re.escape(settings.jira.project)}-([0-9]{{1,11}})(?![0-9])", re.IGNORECASE
        )
        self._numbers = count(
            1 + max((int(found[1]) for found in map(key.search, names) if found), default=0)
        )

    def file(self, findings: Sequence[ScanFinding]) -> Filing:
        package, cve = findings[0].package, findings[0].cve
        subject = self._subject(package, self._stream(findings[0].spec), cve)
        if key := self._covered.get(subject):
            return Filing(package=package, cve=cve, outcome="covered", ticket=key)
        if reason := self._obstacle(package, cve):
            return Filing(package=package, cve=cve, outcome="not_filed", reason=reason)
        key = f"{self._settings.jira.project}-{next(self._numbers)}"
        text = yaml.dump(
            self._ticket(findings), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110
        )
        write_whole(self._workspace / "tickets" / f"{key}.yaml", text.encode())
        self._covered[subject] = key
        return Filing(package=package, cve=cve, outcome="filed", ticket=key)

    def _subject(self, package: str, stream: str | None, cve: str) -> tuple[str, str | None, str]:
        """A sweep judges a ticket on one stream, so another stream's ticket does not cover this one."""
        lane = self._settings.known_streams.lane(package, stream)
        return package.casefold(), lane.stream if lane else stream, cve

    def _obstacle(self, package: str, cve: str) -> str | None:
        if not CVE_ID.fullmatch(cve):
            return "a ticket needs a CVE id, and the advisory has none"
        if not PACKAGE_NAME.fullmatch(package):
            return "a ticket cannot hold this package's name" if package else "it is tied to no package"
        if cve in self._secret:
            return "a ticket that is embargoed or cannot be read may cover it"
        return None

    def _ticket(self, findings: Sequence[ScanFinding]) -> dict[str, object]:
        first = findings[0]
        affected = [each for each in findings if each.status == "affected"]
        title = first.title if _PLAIN_TITLE.fullmatch(first.title) else "Flaw in a bundled component"
        # A ticket's fixes count as its owner's word for all of its components.
        names = {Component.parse(each.component).key for each in findings}
        series = {tuple(each.backport_from) for each in affected}
        keys = {
            "summary": f"{first.cve} {first.package}: {title}",
            "package": first.package,
            "cves": first.cve,
            "stream": self._stream(first.spec),
            "affected_components": list(dict.fromkeys(each.component for each in findings)),
            "affected": bool(affected),
            "fixes": list(*series) if len(series) == len(names) == 1 else None,
            "description": _description(findings),
        }
        return {name: value for name, value in keys.items() if value}

    def _stream(self, spec: str | None) -> str | None:
        """Only where the workspace has streams, and the scanned checkout is plainly one of them."""
        settings = self._settings
        if not (spec and settings.streams):
            return None
        directory = Path(spec).parent
        checkout = checkout_of(directory, settings.packaging)
        release = release_in(signs_of(checkout, checkout.root), settings.chosen_profile)
        kept_there = [
            name
            for name, stream in settings.streams.items()
            if stream.path and directory.is_relative_to(stream.path.replace("{name}", checkout.name))
        ]
        if len(kept_there) == 1:
            return kept_there[0]
        return settings.known_streams.named(release.stream) if release and release.stream else None


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _description(findings: Sequence[ScanFinding]) -> str:
    lines = ["Filed by `scan`."]
    for each in findings:
        lines.append(f"{each.component}{f' in {each.directory}' * bool(each.directory)}: {each.status}")
        lines += (f"  {line}" for line in each.evidence)
    return "".join(f"{printable(line)[:_MAX_LINE].rstrip()}\n" for line in lines)
