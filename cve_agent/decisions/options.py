"""What a run was asked to do beyond deciding."""

from dataclasses import dataclass

from cve_agent.result import InvestigationResult

DEFAULT_WORKERS = 4
MAX_WORKERS = 64


def joins_group(result: InvestigationResult) -> bool:
    """A fix that does not fit alone may fit on top of another, so its writes wait for the group too."""
    return bool(result.backport and (result.file_actions or result.backport.head_start))


@dataclass(frozen=True)
class Options:
    post_comment: bool = False
    submit_mr: bool = False
    refresh: bool = False
    grouped: bool = False

    def leaves_to_group(self, result: InvestigationResult) -> bool:
        """A package that may be updated has one change for all of its tickets, asked for or not."""
        return bool(result.remedy) or (self.grouped and joins_group(result))

    def screens(self, standing: str, *, is_stored: bool, has_failed: bool) -> bool:
        """Whether a closer look could spare an eligible ticket its run, or give an analyzed one a new one."""
        if standing == "analyzed":
            return self.refresh or is_stored
        return standing == "eligible" and is_stored and not (self.refresh or has_failed)
