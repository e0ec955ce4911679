"""What a person types with a decision, on a ticket, a command line or a form. Each raises ValueError."""

import re
from typing import get_args

from cve_agent.base.logs import printable
from cve_agent.result import VexJustification

_MAX_REASON = 2000
_MAX_NAME = 200


def vex_label(text: str) -> str:
    """As OpenVEX and CSAF spell a justification."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def vex_justification(typed: object) -> VexJustification:
    """In Jira's spelling or in OpenVEX's."""
    known: dict[str, VexJustification] = {vex_label(each): each for each in get_args(VexJustification)}
    if found := known.get(vex_label(str(typed))):
        return found
    raise ValueError(f"must be one of {', '.join(known)}")


def reason_text(typed: str) -> str:
    return _one_line(typed, _MAX_REASON)


def reviewer_name(typed: str) -> str:
    return _one_line(typed, _MAX_NAME)


def _one_line(typed: str, limit: int) -> str:
    if len(typed) > limit:
        raise ValueError(f"must not be longer than {limit} characters")
    if line := " ".join(printable(typed).split()):
        return line
    raise ValueError("must not be empty")
