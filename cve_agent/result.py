"""The result contract: what the agent says about one ticket. `schemas/` holds its JSON Schema."""

import base64
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from cve_agent.backport.report import BackportReport
from cve_agent.schema import Record
from cve_agent.triage.priority import Priority


class Verdict(StrEnum):
    NEEDS_CHANGE = "needs_change"
    ALREADY_FIXED = "already_fixed"
    NOT_AFFECTED = "not_affected"
    NO_UPSTREAM_FIX = "no_upstream_fix"
    NEEDS_HUMAN = "needs_human"
    ERROR = "error"


Confidence = Literal["high", "medium", "low"]
VexJustification = Literal[
    "Component not Present",
    "Vulnerable Code not Present",
    "Vulnerable Code not in Execute Path",
    "Vulnerable Code cannot be Controlled by Adversary",
    "Inline Mitigations already Exist",
]
EvidenceKind = Literal[
    "ticket",
    "analysis",
    "build",
    "sbom",
    "spec",
    "package_file",
    "source",
    "fix_check",
    "upstream_commit",
    "upstream",
    "npm",
]
Outcome = Literal["success", "empty", "partial", "failure", "limitation"]


class Evidence(Record):
    kind: EvidenceKind
    detail: str
    ref: str | None = Field(default=None, description="The fact or tool result of the run that it rests on.")
    quote: str | None = None
    url: str | None = None


class CollectionRecord(Record):
    """How one evidence step went. Code fills it; the model neither sees nor writes it."""

    step: str
    outcome: Outcome
    retryable: bool = False
    detail: str = ""
    provenance: dict[str, str] = {}


class ModelUsage(Record):
    model: str | None = None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    latency_seconds: float = 0
    cost_usd: float = 0

    def __add__(self, other: "ModelUsage") -> "ModelUsage":
        return ModelUsage(
            model=self.model or other.model,
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            latency_seconds=round(self.latency_seconds + other.latency_seconds, 3),
            cost_usd=round(self.cost_usd + other.cost_usd, 9),
        )


class FileAction(Record):
    action: Literal["create", "update"]
    file_path: str = Field(description="Relative to the root of the packaging repository.")
    content: str = Field(description="The whole file, in base64.")

    @classmethod
    def of(cls, action: Literal["create", "update"], file_path: str, data: bytes) -> Self:
        return cls(action=action, file_path=file_path, content=base64.b64encode(data).decode())

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.content)


class InvestigationResult(Record):
    schema_version: Literal[1] = 1
    ticket: str | None
    package: str | None
    cves: list[str]
    status: Verdict
    confidence: Confidence
    summary: str
    next_step: str | None = Field(default=None, description="What a person does next.")
    decided_by: Literal["code", "model"] = "code"
    built_nvr: str | None = None
    evidence: list[Evidence] = []
    vex_justification: VexJustification | None = None
    file_actions: list[FileAction] = []
    commit_message: str | None = None
    backport: BackportReport | None = None
    priority: Priority | None = None
    evidence_digest: str | None = Field(default=None, description="Changes with the evidence; see --refresh.")
    collection_records: list[CollectionRecord] = []
    model_usage: ModelUsage = Field(default_factory=ModelUsage)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.file_actions and self.status is not Verdict.NEEDS_CHANGE:
            raise ValueError("only a needs_change result carries file actions")
        if bool(self.file_actions) != bool(self.commit_message):
            raise ValueError("file actions and a commit message come together")
        if (self.vex_justification is not None) != (self.status is Verdict.NOT_AFFECTED):
            raise ValueError("a not_affected result, and no other, carries a VEX justification")
        return self

    @property
    def label(self) -> str:
        return f"{self.status}, backport prepared" if self.file_actions else str(self.status)

    def revised(self, **changes: object) -> Self:
        """A copy with these fields replaced, validated like a new result."""
        return self.model_validate({**dict(self), **changes})
