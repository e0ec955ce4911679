"""The part of a result that describes a backport attempt."""

from typing import Literal

from pydantic import Field

from cve_agent.schema import Record


class PatchReport(Record):
    """One patch file that the backport adds."""

    name: str
    origin: str = Field(description="The upstream commit's URL, or the name of the local file.")
    differences: list[str] = Field(
        default=[], description="Each way in which it differs from upstream; empty if it is unchanged."
    )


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
    carried_by: list[str] = Field(default=[], description="Downstream patches that already hold the fix.")
    old_release: str | None = None
    new_release: str | None = None
    caveats: list[str] = Field(default=[], description="What the proof does not cover.")
    diff: str | None = Field(default=None, description="The prepared change to the package, for reviewers.")

    @property
    def differences(self) -> list[str]:
        """How the patches differ from upstream, each line naming its patch."""
        return [f"{patch.name}: {line}" for patch in self.patches for line in patch.differences]
