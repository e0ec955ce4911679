"""CVSS base scores, whichever version and feed they come in."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from cve_agent.base.schema import Record

AttackVector = Literal["network", "adjacent", "local", "physical"]
_LETTERS: dict[str, AttackVector] = {"N": "network", "A": "adjacent", "L": "local", "P": "physical"}
_ATTACK_VECTOR = re.compile(r"\bAV:([NALP])\b")
_BASE_METRICS_4 = ("CVSS", "AV", "AC", "AT", "PR", "UI", "VC", "VI", "VA", "SC", "SI", "SA")


class Cvss(Record):
    score: float = Field(ge=0, le=10)
    vector: str | None = Field(default=None, max_length=1 << 30)
    """With any bound, half a character is refused."""
    attack_vector: AttackVector | None = None


def from_metric(data: Mapping[str, Any]) -> Cvss:
    """From the CVSS object that NVD and CVE records share."""
    vector = data.get("vectorString")
    # Version 4 has one score, so publishers give as `baseScore` what threat and environment made of it.
    if vector and _is_adjusted(vector) and (base := from_vector(vector)):
        return base
    named = data.get("attackVector") or data.get("accessVector") or ""
    return Cvss(
        score=data["baseScore"],
        vector=vector,
        attack_vector=_LETTERS.get(named[:1].upper()) or _attack_vector(vector or ""),
    )


def from_vector(vector: str) -> Cvss | None:
    """The base score that a vector works out to, or None if it is not a valid vector."""
    from cvss import CVSS2, CVSS3, CVSS4, CVSSError

    vector = vector.strip().removesuffix("/")
    calculator = {"CVSS:3": CVSS3, "CVSS:4": CVSS4}.get(vector[:6], CVSS2)
    try:
        score = float(calculator(_base_part(vector)).base_score)
    except CVSSError:
        return None
    return Cvss(score=score, vector=vector, attack_vector=_attack_vector(vector))


def _base_part(vector: str) -> str:
    """Earlier versions keep their base score apart by themselves."""
    if not vector.startswith("CVSS:4"):
        return vector
    return "/".join(part for part in vector.split("/") if part.partition(":")[0] in _BASE_METRICS_4)


def _is_adjusted(vector: str) -> bool:
    """NVD spells out every metric, with X for those that are not set."""
    return vector.startswith("CVSS:4") and vector.count("/") - vector.count(":X") >= len(_BASE_METRICS_4)


def _attack_vector(vector: str) -> AttackVector | None:
    found = _ATTACK_VECTOR.search(vector)
    return _LETTERS[found[1]] if found else None
