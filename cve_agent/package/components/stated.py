"""The versions that a copy's own files state, against which a `bundled()` line is checked."""

import re
from collections.abc import Iterator, Sequence

from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import numbers
from cve_agent.package.shipping.files import directory_of, joined, name_of, stem_of
from cve_agent.package.shipping.names import suggested_role
from cve_agent.package.source.package import PackageSource

_DOTTED = rb"([0-9]{1,9}(?:\.[0-9]{1,9}){1,5})"
_STATEMENTS = (
    re.compile(rb"""(?:VERSION|version__|\.version)["']?[ \t]*+[=:]?[ \t]*+["']v?""" + _DOTTED),
    re.compile(
        rb"(?:AC_INIT\([^,()]*+,[\s\[]*+|project ?\([^()]{0,200}?(?:VERSION|version ?:)[\s']++)" + _DOTTED
    ),
    # A script's banner.
    re.compile(rb"\A/\*[^0-9]{0,200}? v" + _DOTTED),
)
_VERSION_FILE = re.compile(rb"\A\s*+v?" + _DOTTED)
_PART = re.compile(
    rb"#[ \t]*+define[ \t]++(\w*?)(MAJOR|MINOR|MICRO|PATCH(?:_?LEVEL)?|RELEASE|REVISION)"
    rb"(\w*+)[ \t(]++([0-9]{1,9})\b"
)
_MAX_FILES = 2000


def stated_versions(source: PackageSource, place: str) -> list[str]:
    """Of a folder or a file. A changelog names every release, so prose does not count."""
    # A library of one file has its header beside it.
    starts = (f"{place}/", joined(directory_of(place), f"{stem_of(place)}."))
    paths = [path for path in source.paths() if path == place or path.startswith(starts)]
    found: list[str] = []
    for path in [path for path in paths if suggested_role(path.removeprefix(place)) == "source"][:_MAX_FILES]:
        try:
            file = source.read(path)
        except Unsupported:
            continue
        found += _versions_in(name_of(path), file.data if file else b"")
    return list(dict.fromkeys(found))


def is_among(version: str, stated: Sequence[str]) -> bool:
    return _padded(version) in map(_padded, stated)


def _padded(version: str) -> tuple[int, ...]:
    return (*numbers(version), *[0] * 6)[:6]


def _versions_in(name: str, data: bytes) -> Iterator[str]:
    forms = (_VERSION_FILE,) if name.upper() in ("VERSION", "VERSION.TXT") else _STATEMENTS
    yield from (each.decode() for form in forms for each in form.findall(data))
    groups: dict[tuple[bytes, bytes], dict[bytes, bytes]] = {}
    for prefix, part, ending, number in _PART.findall(data):
        groups.setdefault((prefix, ending), {}).setdefault(
            part if part in (b"MAJOR", b"MINOR") else b"", number
        )
    for parts in groups.values():
        if b"MAJOR" in parts and b"MINOR" in parts:
            yield b".".join((parts[b"MAJOR"], parts[b"MINOR"], parts.get(b"", b"0"))).decode()
