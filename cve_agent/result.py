"""The result contract: what the agent says about one ticket. `schemas/` holds its JSON Schema."""

import base64
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from cve_agent.base.identifiers import PACKAGE_NAME
from cve_agent.base.schema import Record


class Verdict(StrEnum):
    NEEDS_CHANGE = "needs_change"
    ALREADY_FIXED = "already_fixed"
    NOT_AFFECTED = "not_affected"
    NO_UPSTREAM_FIX = "no_upstream_fix"
    NEEDS_HUMAN = "needs_human"
    ERROR = "error"


Confidence = Literal["high", "medium", "low"]
Decider = Literal["code", "model", "person"]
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
Action = Literal["create", "update", "delete"]
Fate = Literal["kept", "dropped", "refreshed", "needs_human"]
UpdatePolicy = Literal["backport-else-update", "update-first"]
_MAX_DETAIL = 1000
CLEARS = (Verdict.ALREADY_FIXED, Verdict.NOT_AFFECTED)
# A priority's missing term. Zero would rank the unscored as harmless, and one would bury the urgent.
UNKNOWN = 0.5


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


def record(step: str, outcome: Outcome, detail: str = "", /, **provenance: str) -> CollectionRecord:
    return CollectionRecord(step=step, outcome=outcome, detail=detail[:_MAX_DETAIL], provenance=provenance)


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
    action: Action
    file_path: str = Field(description="Relative to the root of the packaging repository.")
    content: str | None = Field(
        default=None,
        description="The whole file, in base64. Left out for `delete`.",
        exclude_if=lambda content: content is None,
    )

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.content is None) != (self.action == "delete"):
            raise ValueError("every file action but `delete` has content")
        return self

    @classmethod
    def of(cls, action: Action, file_path: str, data: bytes | None = None) -> Self:
        content = None if data is None else base64.b64encode(data).decode()
        return cls(action=action, file_path=file_path, content=content)

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.content or "")


class PatchReport(Record):
    """One upstream commit, and the added patch file that holds it."""

    name: str
    origin: str = Field(description="The upstream commit's URL, or the name of the local file.")
    commit: str | None = Field(default=None, description="The upstream commit's id, if the fix gives it.")
    differences: list[str] = Field(
        default=[], description="Each way in which it differs from upstream; empty if it is unchanged."
    )
    adapted_by: str | None = Field(default=None, description="Set if a person adapted it by hand.")


class HunkReport(Record):
    """How one upstream hunk stands against the packaged source."""

    origin: str
    path: str
    hunk: str = Field(description="Its upstream `@@` line; empty for a change to the whole file.")
    state: Literal["fits", "present", "left_out", "does_not_fit"]
    reason: str = ""
    nearest_line: int | None = Field(default=None, description="Where `nearest_code` starts in the file.")
    nearest_code: str | None = Field(default=None, description="The packaged code most like the hunk.")


class BackportReport(Record):
    commits: list[str] = Field(default=[], description="The upstream fixes, in apply order.")
    patches: list[PatchReport] = []
    head_start: list[HunkReport] = Field(default=[], description="Filled when a person has to do the work.")
    prerequisites: list[str] = Field(
        default=[], description="Upstream commits that a fix which does not fit builds on, oldest first."
    )
    carried_by: list[str] = Field(default=[], description="Downstream patches that already hold the fix.")
    old_release: str | None = None
    new_release: str | None = None
    caveats: list[str] = Field(default=[], description="What the proof does not cover.")
    diff: str | None = Field(default=None, description="The prepared change to the package, for reviewers.")

    @property
    def differences(self) -> list[str]:
        """How the patches differ from upstream, each line naming its patch."""
        return [f"{patch.name}: {line}" for patch in self.patches for line in patch.differences]


class CarriedPatch(Record):
    """What an update does with one of the package's patches."""

    name: str
    fate: Fate
    reason: str
    cves: list[str] = Field(default=[], description="Those that its name, its comment or its text gives.")
    hunks: list[HunkReport] = Field(default=[], description="Filled when a person has to do the work.")


class ArchiveReport(Record):
    """A source file that an update brings."""

    name: str
    origin: str = Field(description="Its URL, or the name of the local file.")
    sha256: str
    verified_by: list[str] = Field(description="The checks that it passed; empty if none could be made.")
    upload: bool = Field(description="It has to go to the lookaside cache before the change can be built.")


class Closure(Record):
    """Whether an update closes one CVE."""

    cve: str
    state: Literal["closed", "open", "unknown"]
    reason: str


class UpdateReport(Record):
    old_version: str
    new_version: str
    old_release: str | None = None
    new_release: str | None = None
    patches: list[CarriedPatch] = []
    archives: list[ArchiveReport] = []
    closes: list[Closure] = []
    changes: list[str] = Field(default=[], description="What else changes: step, commits, soname, licence.")
    caveats: list[str] = []
    diff: str | None = Field(default=None, description="The prepared change to the package, for reviewers.")

    @property
    def uploads(self) -> list[str]:
        return [archive.name for archive in self.archives if archive.upload]


class Priority(Record):
    cve: str
    priority: float = Field(ge=0, le=1, description="The weighted sum of the four terms.")
    cvss_normalised: float = UNKNOWN
    exploit_known: float = UNKNOWN
    recency: float = UNKNOWN
    attack_vector: float = UNKNOWN
    unknown: list[str] = Field(default=[], description="The terms that no source gave. Each counts as 0.5.")
    epss: float | None = Field(default=None, description="Shown beside the priority, and no part of it.")

    def __str__(self) -> str:
        epss = "unknown" if self.epss is None else f"{self.epss:.1%}"
        unknown = f"; unknown: {', '.join(self.unknown)}" if self.unknown else ""
        return f"{self.priority:.2f} (EPSS {epss}{unknown})"


def urgency(cves: Iterable[str], known: Mapping[str, Priority]) -> float:
    """A ticket is as urgent as its most urgent CVE, scored or not."""
    return max((known[cve].priority if cve in known else UNKNOWN for cve in cves), default=UNKNOWN)


class ProofReport(Record):
    """Why code cleared the package."""

    kind: Literal["fix_present", "component_absent", "package_absent", "outside_range"]
    speaks_of: Literal["build", "packaging"] = Field(description="`packaging` where no build is on record.")
    built_nvr_match: Literal["verified", "unverified"] = Field(
        description="`verified`: the source RPM holds the very files that were inspected."
    )
    obligations: dict[int, str] = Field(description="How each of the six is met.")


class Proposal(Record):
    """A model's clear that no proof backs. It takes a person's approval."""

    status: Literal[Verdict.ALREADY_FIXED, Verdict.NOT_AFFECTED]
    vex_justification: VexJustification | None = None
    reasoning: str


class Review(Record):
    """A person's decision."""

    decision: Literal["approval", "rejection", "verdict"]
    by: str
    at: datetime
    reason: str = ""
    status: Verdict | None = Field(default=None, description="With a verdict, such as a confirmed proposal.")
    vex_justification: VexJustification | None = None

    @property
    def signature(self) -> str:
        return f"{self.by} on {self.at:%Y-%m-%d}"


class BinaryRpm(Record):
    name: str = Field(pattern=f"^{PACKAGE_NAME.pattern}$")
    epoch: str | None = None
    version: str | None = Field(default=None, description="Null, like `release`, if it is the source RPM's.")
    release: str | None = None


class Product(Record):
    """What a scanner may know the package by, as its spec gives it."""

    vendor: str = Field(min_length=1)
    epoch: str | None = None
    version: str
    release: str | None = None
    binaries: list[BinaryRpm] = []
    components: list[str] = Field(default=[], description="Package URLs of the vendored code with the flaw.")


class InvestigationResult(Record):
    schema_version: Literal[1] = 1
    ticket: str | None
    package: str | None
    stream: str | None = Field(default=None, description="The release stream that the verdict is about.")
    cves: list[str]
    status: Verdict
    confidence: Confidence
    summary: str
    next_step: str | None = Field(default=None, description="What a person does next.")
    decided_by: Decider = "code"
    review: Review | None = None
    built_nvr: str | None = None
    product: Product | None = None
    evidence: list[Evidence] = []
    vex_justification: VexJustification | None = None
    proof: ProofReport | None = None
    proposal: Proposal | None = None
    file_actions: list[FileAction] = []
    commit_message: str | None = None
    change_in: str | None = Field(
        default=None, description="In a group: the ticket whose result holds the group's one change."
    )
    backport: BackportReport | None = None
    update: UpdateReport | None = None
    remedy: UpdatePolicy | None = Field(
        default=None, description="Set if the `remedy` setting lets an update settle the ticket."
    )
    priority: Priority | None = None
    evidence_digest: str | None = Field(default=None, description="Changes with the evidence; see --refresh.")
    collection_records: list[CollectionRecord] = []
    model_usage: ModelUsage = Field(default_factory=ModelUsage)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.is_prepared and self.status is not Verdict.NEEDS_CHANGE:
            raise ValueError("only a needs_change result carries file actions")
        if bool(self.file_actions) != bool(self.commit_message):
            raise ValueError("file actions and a commit message come together")
        # A person's reason may stand in for it.
        is_justified = self.vex_justification is not None
        if is_justified != (self.status is Verdict.NOT_AFFECTED) and (is_justified or not self.review):
            raise ValueError("a not_affected result, and no other, carries a VEX justification")
        return self

    @property
    def is_prepared(self) -> bool:
        return bool(self.file_actions or self.change_in)

    @property
    def report(self) -> UpdateReport | BackportReport | None:
        return self.update or self.backport

    @property
    def warnings(self) -> list[str]:
        return self.report.caveats if self.report else []

    @property
    def label(self) -> str:
        if self.review and self.review.decision == "rejection":
            return f"{self.status}, rejected"
        if self.proposal and self.status is Verdict.NEEDS_HUMAN:
            return f"{self.status}, {self.proposal.status} proposed"
        remedy = "update" if self.update else "backport"
        return f"{self.status}, {remedy} prepared" if self.is_prepared else str(self.status)

    def revised(self, **changes: object) -> Self:
        """A copy with these fields replaced, validated like a new result."""
        return self.model_validate({**dict(self), **changes})
