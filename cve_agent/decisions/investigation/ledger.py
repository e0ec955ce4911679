"""Everything that the model was shown, with what code says each part can and cannot prove."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from cve_agent.result import EvidenceKind, Outcome
from cve_agent.services.model.interface import Json

# Shorter text, such as "return 0;", occurs everywhere and so points at nothing.
MIN_QUOTE_CHARS = 12


class Claim(Enum):
    AFFECTED = auto()
    FIXED = auto()
    NO_FIX = auto()
    COMPONENT_ABSENT = auto()
    BUILT_WITHOUT = auto()
    BELOW_RANGE = auto()
    SYMBOL_ABSENT = auto()
    FIXED_FILE_READ = auto()
    """A quote from a file that the known fix changes. It counts only together with SYMBOL_ABSENT."""


CODE_ABSENT = frozenset({Claim.COMPONENT_ABSENT, Claim.BELOW_RANGE, Claim.SYMBOL_ABSENT})


@dataclass(frozen=True)
class Support:
    claim: Claim
    passage: str | None = None
    """The text that must be quoted. None where code drew the conclusion, so that the reference is enough."""
    cves: frozenset[str] = frozenset()
    """The CVEs that it speaks of by name, which matters on a ticket with several."""
    feature: frozenset[str] = frozenset()
    """For BUILT_WITHOUT, the words that name what is left out."""
    conclusive: bool = False
    """Code proved it, so the verdict may have high confidence."""

    def is_quoted_by(self, quote: str) -> bool:
        if self.passage is None:
            return True
        quote, passage = squeeze(quote), squeeze(self.passage)
        return bool(passage) and (passage in quote or (len(quote) >= MIN_QUOTE_CHARS and quote in passage))


@dataclass(frozen=True, repr=False)
class Observation:
    """One fact or tool result. It never repeats the model's arguments, which could then be quoted back."""

    kind: EvidenceKind
    result: Json
    outcome: Outcome = "success"
    details: Mapping[str, object] = field(default_factory=dict)
    """Counts and provenance for logs and records."""
    supports: list[Support] = field(default_factory=list)
    rules_out: Mapping[Claim, str] = field(default_factory=dict)
    """Claims that it contradicts, cited or not, each with the reason."""

    @property
    def text(self) -> str:
        """Without errors: they may name what the model asked for, which must not become a known commit."""
        return "\n".join(_strings({key: value for key, value in self.result.items() if key != "error"}))

    def holds(self, quote: str) -> bool:
        """Whether the quote is in its text, or in the JSON in which the model saw it."""
        shown = json.dumps(self.result, ensure_ascii=False)
        wanted = squeeze(quote)
        return wanted in squeeze(self.text) or wanted in squeeze(shown)


def refusal(kind: EvidenceKind, reason: str, *, final: bool = True) -> Observation:
    """`final` is False for a mistake that another call can mend."""
    result: Json = {"error": reason, "retryable": False} if final else {"error": reason}
    return Observation(kind, result, "limitation")


def squeeze(text: str) -> str:
    """Models do not keep indentation or line ends, so quotes are compared without white space."""
    return "".join(text.split())


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
