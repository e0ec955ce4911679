"""Whether affected ranges speak of a version's release line. Advisories often list only supported ones."""

from collections.abc import Sequence

from cve_agent.base.versions import Range, fixed_later, numbers, release_line


def why_line_is_left_out(version: str, ranges: Sequence[Range], ecosystem: str | None) -> str | None:
    """For a version outside every range. Completes "VERSION ..."."""
    later = [each for each in ranges if each.is_below(version, ecosystem)]
    earlier = [each for each in ranges if each.is_above(version, ecosystem)]
    if any(release_line(f"{each.lower}") == release_line(version) for each in later):
        return None
    if later and earlier:
        ends = [*(f"{each.upper}" for each in earlier), *(each.upper or f"{each.lower}" for each in later)]
        if fixed_later(ends, version):
            return "lies between two affected ranges, on a release line that neither speaks of"
    elif len(later) > 1:
        # One range says where the flaw began. One for each line may only say which lines are supported.
        first = min(later, key=lambda each: numbers(f"{each.lower}"))
        if _is_one_line(first):
            return f"precedes a line that is listed from {first.lower}, so older lines may be left out"
    return None


def _is_one_line(affected: Range) -> bool:
    """It starts at 1.4.0 or 2.0 and stays on that line, so its start need not be the flaw's."""
    start = list(numbers(f"{affected.lower}"))
    written = len(start)
    while len(start) > 1 and not start[-1]:
        start.pop()
    if len(start) == written > 2:
        return False
    if not (end := numbers(affected.upper or "")):
        return True
    next_line = (*start[:-1], start[-1] + 1, *[0] * (len(end) - len(start)))
    return list(end[: len(start)]) == start or (end == next_line and not affected.includes_upper)
