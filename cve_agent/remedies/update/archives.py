"""Which source files a new version needs, and where each comes from."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.plan import Declared, Spec
from cve_agent.package.spec.tags import plain_name
from cve_agent.package.spec.version import download_url
from cve_agent.remedies.update.generated import how_to_make
from cve_agent.remedies.update.request import UpdateRequest

_SUFFIX = re.compile(r"(?:\.tar)?\.[A-Za-z][A-Za-z0-9]{0,5}$")


class NewSource(NamedTuple):
    old: str
    """The name of the file that it replaces."""
    name: str
    path: Path
    origin: str


def counterparts(old: Spec, new: Spec, kind: str) -> list[tuple[Declared, Declared]]:
    """Each of the `sources` or `patches`, before and after. An edit of the version moves no line."""
    before, after = (
        {(each.line, each.number): each for build in spec.builds for each in getattr(build, kind)}
        for spec in (old, new)
    )
    if strays := before.keys() ^ after.keys():
        stray = (before | after)[min(strays)]
        raise Unsupported(f"spec line {stray.line}: whether {stray.file} is used depends on the version")
    return [(before[key], after[key]) for key in before]


def new_sources(source: PackageSource, spec: Spec, request: UpdateRequest) -> list[NewSource]:
    """The main one first. Raises Unsupported if one is missing, or a given one is not needed."""
    main, given = spec.builds[0].main_source, {path.name: path for path in request.archives}
    if main is None:
        raise Unsupported("the name of the source that %prep unpacks cannot be known")
    needed = {
        plain_name(new.file): (old, new)
        for old, new in sorted(counterparts(source.spec, spec, "sources"), key=lambda pair: pair[1] != main)
        if new == main or (old.file, old.location) != (new.file, new.location) or new.file in given
    }
    given = _by_needed_name(given, list(needed))
    found, lacking = [], []
    for name, (old, new) in needed.items():
        try:
            found.append(NewSource(old.file, name, *_obtained(source, spec, old, new, given, request)))
        except Unsupported as reason:
            lacking.append(f"the update needs {name}, but {reason}")
    if lacking:
        raise Unsupported("; ".join(lacking))
    return found


def _by_needed_name(given: dict[str, Path], needed: Sequence[str]) -> dict[str, Path]:
    """A browser saves `v1.2.tar.gz` where the spec renames it, so a lone stray may be the main archive."""
    strays = [name for name in given if name not in needed]
    if len(strays) == 1 and needed[0] not in given and _suffix(strays[0]) == _suffix(needed[0]):
        return given | {needed[0]: given[strays[0]]}
    if strays:
        raise Unsupported(f"the new spec has no source named {strays[0]}; it needs {', '.join(needed)}")
    return given


def _suffix(name: str) -> str:
    return "".join(_SUFFIX.findall(name.lower().replace(".tgz", ".tar.gz")))


def _obtained(
    source: PackageSource,
    spec: Spec,
    old: Declared,
    new: Declared,
    given: dict[str, Path],
    request: UpdateRequest,
) -> tuple[Path, str]:
    if path := given.get(new.file):
        return path, f"the local file {printable(path.name)}"
    for folder, origin in _folders(source, request, is_renamed=old.file != new.file):
        if (path := folder / new.file).is_file() and not path.is_symlink():
            return path, origin
    # An address in a comment may be that of the archive from which this one is made.
    is_as_released = new.file.removesuffix(_suffix(new.file)).endswith(spec.builds[0].version)
    is_twin = spec.settings.profile == "azure-linux" and is_as_released
    url = download_url(spec, new) if "://" in new.location or is_twin else None
    if url is None or url == download_url(source.spec, old):
        raise Unsupported(
            how_to_make(source, spec, new) or "the spec has no address for it that names the version"
        )
    if request.download is None:
        raise Unsupported("it was not given, and nothing is downloaded")
    return request.download(url)


def _folders(
    source: PackageSource, request: UpdateRequest, *, is_renamed: bool
) -> Iterator[tuple[Path, str]]:
    if request.folder:
        yield request.folder, f"the folder {request.folder.name}"
    if is_renamed:
        yield source.checkout.directory, "the package's directory"
