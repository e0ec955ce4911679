"""The state of one investigation: its budgets and its observations."""

from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.decisions.investigation.observation import Observation
from cve_agent.decisions.investigation.question import Question
from cve_agent.package.source.package import PackageSource
from cve_agent.services.model.interface import Json

MAX_READ_CHARS = 12_000
MAX_TOTAL_READ_CHARS = 48_000
MAX_LOOKUPS = 3


class Inquiry:
    """A tool spends from a budget only after its last step that can fail, so that a retry is free."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.claim = question.facts.claim
        self.observations: dict[str, Observation] = {}
        self.read_chars_left = MAX_TOTAL_READ_CHARS
        self.lookups_left = MAX_LOOKUPS
        self.fix_check_used = False
        self.probe_used = False
        self.is_patched = False
        """Whether a fix check found a fix carried by a downstream patch."""
        self.shipped_commits: dict[str, str] = {}
        """For a bundled npm release, its commit and the repository that published it."""

    @property
    def source(self) -> PackageSource:
        if self.question.source is None:
            raise Unsupported(self.question.origin.obstacle or "the package has no directory")
        return self.question.source

    @cached_property
    def _unprepared(self) -> Unsupported | None:
        try:
            self.source.paths()
        except Unsupported as reason:
            return reason
        return None

    def prepared(self) -> PackageSource:
        """The source with %prep replayed. A refusal is remembered, as trying again cannot change it."""
        if self._unprepared:
            raise self._unprepared
        return self.source

    @property
    def sbom_is_built(self) -> bool:
        sbom = self.question.sbom
        return sbom is not None and sbom.nvr is not None and sbom.nvr == self.question.facts.built_nvr

    def provenance(self) -> Json:
        try:
            known = self.source.provenance()
        except Unsupported:
            known = {"revision": self.source.checkout.revision or "unknown"}
        match = self.question.found.match
        return {
            **known,
            "ticket_nvr": self.question.facts.built_nvr,
            "built_nvr_match": "verified" if match.state == "verified" else "unverified",
            "build_match": match.detail,
        }

    def require_read_budget(self) -> None:
        if not self.read_chars_left:
            raise Unsupported(f"the budget of {MAX_TOTAL_READ_CHARS} characters for reads is used up")

    def excerpt(self, text: str) -> str:
        """As much of the text as the budgets allow, charged to them."""
        shown = text[: min(MAX_READ_CHARS, self.read_chars_left)]
        self.read_chars_left -= len(shown)
        return shown

    def require_lookup_budget(self) -> None:
        if not self.lookups_left:
            raise Unsupported(f"the budget of {MAX_LOOKUPS} package lookups is used up")
