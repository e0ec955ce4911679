"""One thing that the model was shown, and what it may be cited for."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from cve_agent.result import EvidenceKind, Outcome
from cve_agent.services.model.interface import Json

# Shorter text, such as "return 0;", occurs everywhere and so points at nothing.
MIN_QUOTE_CHARS = 12


class Conclusion(Enum):
    """The model's answers, told apart by what can contradict them."""

    AFFECTED = auto()
    NO_FIX = auto()
    FIXED = auto()
    COMPONENT_ABSENT = auto()
    CODE_ABSENT = auto()
    NOT_BUILT = auto()
    """Vulnerable Code not Present, with a quote of the packaging: the source may well hold the code."""
    NOT_EXPLOITABLE = auto()
    """The three justifications that grant that the code ships."""


ABSENCES = frozenset({Conclusion.COMPONENT_ABSENT, Conclusion.CODE_ABSENT})
CLEARS = ABSENCES | {Conclusion.FIXED, Conclusion.NOT_BUILT, Conclusion.NOT_EXPLOITABLE}
EITHER_WAY = CLEARS | {Conclusion.AFFECTED}


@dataclass(frozen=True, repr=False)
class Observation:
    """A fact or tool result. It never repeats the model's arguments, which could then be quoted back."""

    kind: EvidenceKind
    result: Json
    outcome: Outcome = "success"
    details: Mapping[str, object] = field(default_factory=dict)
    """Counts and provenance for logs and records."""
    bears_on: Collection[Conclusion] = ()
    """Nothing for text that anyone can write, and for a result that is empty or inconclusive."""
    passages: Sequence[str] | None = None
    """Text of which a part must be quoted. None for code's own finding, where the reference is enough."""
    contradicts: Mapping[Conclusion, str] = field(default_factory=dict)
    """Cited or not, each with the reason."""

    @property
    def text(self) -> str:
        """Without errors: they may name what the model asked for, which must not become a known commit."""
        return "\n".join(_strings({key: value for key, value in self.result.items() if key != "error"}))

    def holds(self, quote: str) -> bool:
        return _is_in(quote, self.text) or _squeeze(quote) in _squeeze(_as_json(self.result))

    def is_grounds(self, conclusion: Conclusion, quote: str) -> bool:
        if conclusion not in self.bears_on:
            return False
        if self.passages is None:
            return True
        telling = (passage for passage in self.passages if len(_squeeze(passage)) >= MIN_QUOTE_CHARS)
        is_scrap = len(_squeeze(quote)) < MIN_QUOTE_CHARS
        return not is_scrap and any(_is_in(quote, passage) or _is_in(passage, quote) for passage in telling)


def refusal(kind: EvidenceKind, reason: str, *, final: bool = True) -> Observation:
    """`final` is False for a mistake that another call can mend."""
    result: Json = {"error": reason, "retryable": False} if final else {"error": reason}
    return Observation(kind, result, "limitation")


def _is_in(part: str, text: str) -> bool:
    """As it is, or escaped as in the JSON in which the model saw it."""
    return _squeeze(part) in _squeeze(text) or _squeeze(part) in _squeeze(_as_json(text))


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _squeeze(text: str) -> str:
    """Models do not keep indentation or line ends, so quotes are compared without white space."""
    return "".join(text.split())


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
