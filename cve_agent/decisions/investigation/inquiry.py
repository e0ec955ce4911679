"""The state of one investigation: its budgets, its observations, and the package once it is opened."""

from functools import cached_property

from cve_agent.base.errors import Unsupported
from cve_agent.base.nvr import Nvr
from cve_agent.decisions.investigation.case import Case
from cve_agent.decisions.investigation.claims.flaw import Flaw
from cve_agent.decisions.investigation.ledger import Observation
from cve_agent.package.source.package import PackageSource
from cve_agent.services.model.interface import Json

MAX_READ_CHARS = 12_000
MAX_TOTAL_READ_CHARS = 48_000
MAX_LOOKUPS = 3


class Inquiry:
    """A tool spends from a budget only after its last step that can fail, so that a retry is free."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.facts = case.facts
        self.flaw = Flaw(case.facts)
        self.observations: dict[str, Observation] = {}
        self.read_chars_left = MAX_TOTAL_READ_CHARS
        self.lookups_left = MAX_LOOKUPS
        self.fix_check_used = False
        self.probe_used = False
        self.fix_paths: set[str] = set()
        """The code files that a fix for this flaw changes."""
        self.flawed_lines: set[bytes] = set()
        """The lines that it replaces, or between which it inserts."""
        self.known_origins: set[str] = set()
        """The URLs of the known fix's commits, its pull requests resolved."""
        self.shipped_commits: dict[str, str] = {}
        """For a bundled npm release, its commit and the repository that published it."""

    @cached_property
    def _opened(self) -> PackageSource | Unsupported:
        try:
            return self.case.source()
        except Unsupported as reason:
            return reason

    @property
    def source(self) -> PackageSource:
        if isinstance(self._opened, Unsupported):
            raise self._opened
        return self._opened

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

    @cached_property
    def spec_nvr(self) -> Nvr | None:
        try:
            return self.source.nvr
        except Unsupported:
            return None

    @property
    def spec_is_built(self) -> bool:
        return self.spec_nvr is not None and str(self.spec_nvr) == self.facts.built_nvr

    @property
    def sbom_is_built(self) -> bool:
        sbom = self.case.sbom
        return sbom is not None and sbom.nvr is not None and sbom.nvr == self.facts.built_nvr

    def provenance(self) -> Json:
        """An equal NVR does not prove that this very revision was built, so the match stays unverified."""
        try:
            known = self.source.provenance()
        except Unsupported:
            known = {"revision": self.source.checkout.revision or "unknown"}
        return {
            **known,
            "ticket_nvr": self.facts.built_nvr,
            "spec_has_ticket_nvr": self.spec_is_built,
            "built_nvr_match": "unverified",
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
