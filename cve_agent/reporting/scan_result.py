"""A scan's report in memory. A tree's findings would take gigabytes as objects, so they stay packed."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Self

from pydantic import ConfigDict

from cve_agent.base.schema import Record
from cve_agent.decisions.scan.finding import Status
from cve_agent.reporting.scan_report import WORST_FIRST, ScanFinding, ScanReport

_NO_FINDINGS = '\n  "findings": []'


class Batch(Record):
    """One package's findings."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    counts: dict[Status, int]
    packed: bytes

    @classmethod
    def of(cls, findings: Sequence[ScanFinding]) -> Self:
        lines = "\n".join(each.model_dump_json() for each in findings)
        return cls(counts=Counter(each.status for each in findings), packed=zlib.compress(lines.encode(), 1))

    def lines(self) -> list[bytes]:
        return zlib.decompress(self.packed).splitlines()

    def findings(self, statuses: Collection[Status] = WORST_FIRST) -> list[ScanFinding]:
        lines = [] if self.counts.keys().isdisjoint(statuses) else self.lines()
        return [each for each in map(ScanFinding.model_validate_json, lines) if each.status in statuses]


class ScanResult:
    """A plain class on purpose: Prefect walks the fields of dataclasses and models."""

    def __init__(self, head: ScanReport, batches: Sequence[Batch]) -> None:
        self.head = head
        """All but the findings."""
        self.batches = batches

    def worst_first(self) -> Iterator[ScanFinding]:
        return (each for status in WORST_FIRST for batch in self.batches for each in batch.findings([status]))

    def json(self) -> Iterator[bytes]:
        """The whole ScanReport, with each finding on a line."""
        before, _, after = self.head.model_dump_json(indent=2).partition(_NO_FINDINGS)
        yield f"{before}{_NO_FINDINGS.removesuffix(']')}".encode()
        for number, batch in enumerate(each for each in self.batches if each.counts):
            yield b"," * bool(number) + b",".join(b"\n    " + line for line in batch.lines())
        yield f"\n  ]{after}\n".encode()
