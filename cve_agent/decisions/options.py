"""What a run was asked to do beyond deciding."""

from dataclasses import dataclass

from cve_agent.result import InvestigationResult, Verdict

DEFAULT_WORKERS = 4
MAX_WORKERS = 64


@dataclass(frozen=True)
class Options:
    post_comment: bool = False
    submit_mr: bool = False
    refresh: bool = False
    grouped: bool = False

    def leaves_to_group(self, result: InvestigationResult) -> bool:
        """A fix that does not fit alone may fit on top of another, so its writes wait for the group too."""
        return self.grouped and result.backport is not None and result.status is not Verdict.ALREADY_FIXED
