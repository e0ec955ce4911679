"""Whether a version is older than the flaw. A newer one proves nothing, so that is not asked."""

import re

_NUMBERS = r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,5}"
_LOWER_BOUND = re.compile(rf">=? ?v?({_NUMBERS})(?= ?,| <|$)|v?({_NUMBERS}) through ")


def predates(version: str, ranges: str) -> bool:
    """True if each branch of ranges such as `>= 2.0, < 2.4 or 3.0 through 3.1` starts above the version."""
    branches = re.split(" or |;", " ".join(ranges.split()))
    bounds = [_LOWER_BOUND.match(branch.strip()) for branch in branches]
    if not re.fullmatch(f"v?{_NUMBERS}", version):
        return False
    # More than two numbers in a branch is a list of ranges in a spelling that is not understood.
    if any(len(re.findall(_NUMBERS, branch)) > 2 for branch in branches):
        return False
    return all(bound and _key(version) < _key(bound[1] or bound[2]) for bound in bounds)


def _key(version: str) -> list[int]:
    numbers = [int(part) for part in version.removeprefix("v").split(".")]
    return numbers + [0] * (6 - len(numbers))
