"""All that the model may say. Any other field, file actions above all, makes the answer invalid."""

from typing import Literal

from pydantic import Field

from cve_agent.base.schema import Section
from cve_agent.result import Confidence, VexJustification


class Citation(Section):
    ref: str = Field(max_length=100)
    """A field name of ticket_facts, or the `ref` of a check or tool result."""
    quote: str | None = Field(default=None, max_length=4000)
    """One unbroken passage, copied exactly from there."""
    detail: str = Field(max_length=2000)
    """What it shows."""
    url: str | None = Field(default=None, max_length=600)
    """For needs_change only: an upstream commit to backport."""


class Answer(Section):
    status: Literal["needs_change", "already_fixed", "not_affected", "no_upstream_fix", "needs_human"]
    confidence: Confidence
    summary: str = Field(min_length=1, max_length=8000)
    evidence: list[Citation] = Field(default=[], max_length=20)
    vex_justification: VexJustification | None = None
