"""The order of versions, and ranges of them. An order that cannot be told is None, never a guess."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cmp_to_key, lru_cache
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")
_VERSION = re.compile(r"(?:v|go)?([0-9]{1,20}(?:\.[0-9]{1,20}){0,9})([A-Za-z.+~^_-][A-Za-z0-9.+~^_-]{0,80})?")
_COMMIT_OR_WILDCARD = re.compile(r"^(?=.*[a-f])[0-9a-f]{7,}$|\.[xX]$|[.+~^_-]$")
_SEMANTIC = re.compile(r"(?:v|go)?([0-9]+(?:\.[0-9]+){0,2}(?:-[0-9A-Za-z.-]+)?)(?:\+[0-9A-Za-z.-]+)?")
_WILDCARD = re.compile(r"[vV]?((?:[0-9]{1,20}\.){0,9})[*xX](?:\.[*xX])*")
SEMANTIC = "SemVer"
"""In place of an ecosystem, for versions that are known to be semantic."""
_SCHEMES = {
    **dict.fromkeys((SEMANTIC, "Go", "npm", "crates.io", "Hex", "Pub"), "SemverVersion"),
    "PyPI": "PypiVersion",
    "RubyGems": "RubygemsVersion",
    "Maven": "MavenVersion",
    "NuGet": "NugetVersion",
}
_BOUND = r"([^\s,<>=]+)"
_INTERVAL = re.compile(rf"(?:(>=?) ?{_BOUND}(?:$| ?, ?(?=<)| (?=<)))?(?:(<=?) ?{_BOUND})?")
_THROUGH = re.compile(rf"{_BOUND} through {_BOUND}")
_PRERELEASE = re.compile(
    r"(?<![a-z])(?:alpha|beta|rc|pre|preview|dev|snapshot|nightly|canary)(?![a-z])|^[0-9.]+[ab][0-9]+$", re.I
)
_YEAR_DIGITS = 4


def compare_rpm(left: str, right: str) -> int:
    """-1, 0 or 1, as RPM orders two versions or two releases."""
    # Imported here, as below, because most commands compare nothing and start-up time counts.
    from univers.rpm import vercmp

    return int(vercmp(left, right))  # type: ignore[no-untyped-call]


def compare(left: str, right: str, ecosystem: str | None = None) -> int | None:
    """-1, 0 or 1. `ecosystem` is RPM, CPAN or OSV's name for one; without it, all plausible orders count."""
    if ecosystem == "RPM":
        return compare_rpm(left, right)
    if not (numbers(left) and numbers(right)):
        return None
    if ecosystem in _SCHEMES:
        first, second = (_parsed(version, _SCHEMES[ecosystem]) for version in (left, right))
        return None if first is None or second is None else _order(first, second)
    if ecosystem not in (None, "CPAN"):
        return None
    orders = _perl_orders(left, right) if ecosystem else _plausible_orders(left, right)
    return orders.pop() if len(orders) == 1 else None


def in_order(items: Iterable[T], ecosystem: str | None, version: Callable[[T], str] = str) -> list[T] | None:
    """Oldest first, and equal ones as given. None if two cannot be compared."""

    def order(left: T, right: T) -> int | None:
        return compare(version(left), version(right), ecosystem)

    key: Callable[[T], Any] = cmp_to_key(lambda left, right: order(left, right) or 0)
    found = sorted(items, key=key)
    return found if all(order(*pair) in (-1, 0) for pair in pairwise(found)) else None


def order_of(kind: str, ecosystem: str | None) -> str | None:
    """Whose order a feed's range of this kind follows. With no ecosystem, `semver` is said of anything."""
    return SEMANTIC if kind == "semver" and ecosystem and not has_order(ecosystem) else ecosystem


def numbers(version: str) -> tuple[int, ...]:
    """(1, 2, 0) for `v1.2.0-rc1`; nothing for what is no version, such as `1.2.x` or a commit."""
    digits = _split(version)[0]
    return tuple(map(int, digits.split("."))) if digits else ()


def is_wildcard(text: str) -> bool:
    return "*" in text or bool(_WILDCARD.fullmatch(text))


def series(text: str) -> tuple[int, ...]:
    """(2, 1) for `2.1.*` or `2.1.x`, which stand for every version that starts so."""
    found = _WILDCARD.fullmatch(text)
    return numbers(found[1].rstrip(".")) if found else ()


def has_order(ecosystem: str) -> bool:
    return ecosystem in _SCHEMES or ecosystem in ("RPM", "CPAN")


def suffix(version: str) -> str:
    """What follows the numbers: `-rc1` for `v1.2.0-rc1`."""
    return _split(version)[1]


def tokens(version: str) -> list[str]:
    """Its runs of digits and of letters, which stay the same however it is spelled: `9_8_P1`, `9.8p1`."""
    return re.findall(r"[0-9]+|[a-z]+", version.lower())


def is_prerelease(version: str) -> bool:
    """A lone letter, as in 1.1.1a, marks a later release. With a number, as in 3.13.0a1, it does not."""
    return "~" in version or bool(_PRERELEASE.search(version))


def release_line(version: str) -> tuple[int, ...]:
    return (*numbers(version), 0)[:2]


def as_rpm(version: str) -> str:
    """A semantic version as RPM spells it, with a tilde before the pre-release."""
    return version.partition("+")[0].replace("-", "~", 1)


def fixed_later(fixed_in: Sequence[str], version: str) -> str | None:
    """The stated fixed version that `version` has not reached, or cannot be shown to have reached."""
    stated = sorted((text.rstrip(".") for text in fixed_in), key=cmp_to_key(compare_rpm))
    line = release_line(version)
    on_line = [each for each in stated if numbers(each) and release_line(each) == line]
    of_major = [each for each in stated if numbers(each)[:1] == line[:1]]
    # Later minor releases inherit a fix that was made in 1.5.0, but not always one made in 1.5.3.
    if not on_line and len(of_major) == 1 and numbers(of_major[0])[2:] == (0,):
        on_line = of_major
    candidates = reversed(on_line) if on_line else stated
    return next((each for each in candidates if compare(version, each) not in (0, 1)), None)


@dataclass(frozen=True)
class Range:
    """A missing bound is open. A bound such as `2.*` stands for its whole series."""

    lower: str | None = None
    upper: str | None = None
    includes_lower: bool = True
    includes_upper: bool = False

    def is_below(self, version: str, ecosystem: str | None = None) -> bool | None:
        """Whether the version comes before the range."""
        order = _against(version, self.lower, ecosystem) if self.lower else 1
        return None if order is None else order < 0 or (order == 0 and not self.includes_lower)

    def is_above(self, version: str, ecosystem: str | None = None) -> bool | None:
        """Whether the version comes after the range."""
        order = _against(version, self.upper, ecosystem) if self.upper else -1
        return None if order is None else order > 0 or (order == 0 and not self.includes_upper)

    def is_empty(self, ecosystem: str | None = None) -> bool:
        """Whether it surely ends before it starts."""
        order = _against(self.lower, self.upper, ecosystem) if self.lower and self.upper else None
        has_room = self.includes_lower or bool(series(self.upper or ""))
        return order == 1 or (order == 0 and not (has_room and self.includes_upper))

    def is_apart_from(self, other: "Range", ecosystem: str | None = None) -> bool:
        """Whether surely no version is in both."""
        return any(
            Range(late.lower, early.upper, late.includes_lower, early.includes_upper).is_empty(ecosystem)
            for early, late in ((self, other), (other, self))
        )

    def holds(self, version: str, ecosystem: str | None = None) -> bool | None:
        """None also for a range that ends before it starts, since its bounds were paired wrongly."""
        if self.is_empty(ecosystem):
            return None
        sides = (self.is_below(version, ecosystem), self.is_above(version, ecosystem))
        return False if True in sides else None if None in sides else True


def parse_ranges(text: str) -> list[Range] | None:
    """The branches of `< 1.2 or >= 2.0, < 2.4; 3.0 through 3.1`. None unless every word is understood."""
    ranges = []
    for branch in map(str.strip, re.split(" or |;", " ".join(text.split()))):
        if found := _THROUGH.fullmatch(branch):
            ranges.append(Range(found[1], found[2], includes_upper=True))
        elif branch and (found := _INTERVAL.fullmatch(branch)):
            ranges.append(Range(found[2], found[4], found[1] != ">", found[3] == "<="))
        else:
            return None
    if not all(numbers(bound) for each in ranges for bound in (each.lower, each.upper) if bound):
        return None
    # Feeds write 0 for a bound that they do not know.
    return None if any(each.upper and not each.upper.strip("v0.") for each in ranges) else ranges


def _against(version: str, bound: str, ecosystem: str | None) -> int | None:
    if not (start := series(bound)):
        return compare(version, bound, ecosystem)
    own = numbers(version)
    return _order((*own, *[0] * len(start))[: len(start)], start) if own else None


@lru_cache(maxsize=16_384)
def _split(version: str) -> tuple[str, str]:
    found = _VERSION.fullmatch(version)
    return (found[1], found[2] or "") if found and not _COMMIT_OR_WILDCARD.search(version) else ("", "")


def _order(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)


@lru_cache(maxsize=16_384)
def _parsed(version: str, scheme: str) -> Any:
    from univers import versions

    if scheme == "SemverVersion":
        # univers would take any text for a semantic version, and would order by build metadata.
        if not (found := _SEMANTIC.fullmatch(version)):
            return None
        version = found[1]
    try:
        return getattr(versions, scheme)(version)
    except ValueError:
        return None


def _plausible_orders(left: str, right: str) -> set[int | None]:
    pair = [_split(left), _split(right)]
    firsts = [numbers(left)[0], numbers(right)[0]]
    widths = {len(str(first)) for first in firsts}
    if len(widths) > 1 and max(widths) >= _YEAR_DIGITS and any(numbers(left)) and any(numbers(right)):
        return {None}  # A date beside a dotted version: two ways of numbering.
    size = max(len(numbers(left)), len(numbers(right)))
    padded = [".".join(map(str, (*numbers(each), *[0] * size)[:size])) for each in (left, right)]
    tails = [tail for _, tail in pair]
    words = {"".join(re.findall("[a-z]+", tail.lower())) for tail in tails}
    if padded[0] == padded[1] and all(tails) and len(words) > 1 and max(map(len, words)) > 1:
        return {None}  # Only the project knows whether `p1` comes before `rc1`.
    # A suffix marks a later release to RPM (1.1.1k), and an earlier one to semantic versioning (1.0-rc1).
    later = (digits + tail if tail else full for (digits, tail), full in zip(pair, padded, strict=True))
    earlier = (
        full + (tail if tail[:1] in ("", "~", "^") else f"~{tail}")
        for full, tail in zip(padded, tails, strict=True)
    )
    orders: set[int | None] = {compare_rpm(*later), compare_rpm(*earlier)}
    if len(numbers(left)) == len(numbers(right)) == 2 and pair[0][0] != pair[1][0]:
        orders.add(_order(Decimal(pair[0][0]), Decimal(pair[1][0])))
    return orders


def _perl_orders(left: str, right: str) -> set[int | None]:
    """1.5 is a decimal, newer than 1.45. With two dots it is v1.45.1, or a packager's spelling of 1.451."""
    if suffix(left) or suffix(right):
        return {None}
    digits = [_split(left)[0], _split(right)[0]]
    dotted = [each.startswith("v") or len(numbers(each)) > 2 for each in (left, right)]
    if all(dotted):
        return _plausible_orders(left, right)
    parts = [each.split(".") for each in digits]
    joined = [Decimal(f"{whole}.{''.join(rest)}0") for whole, *rest in parts]
    by_perl = [
        Decimal(f"{whole}.{''.join(part.zfill(3) if is_dotted else part for part in rest)}0")
        for (whole, *rest), is_dotted in zip(parts, dotted, strict=True)
    ]
    return {_order(*joined), _order(*by_perl)} | (_plausible_orders(left, right) if any(dotted) else set())
