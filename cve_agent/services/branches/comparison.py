"""Whether a package's files are those of a commit, so that a change made from them fits on it."""

import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from dulwich.objects import ObjectID

from cve_agent.services.branches.conversion import Conversion
from cve_agent.services.branches.repository import File, Repository
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.outside import SHARED, companion_paths, outside_paths

_PATCH_TAG = re.compile(rb"^[ \t]*Patch\d*[ \t]*:[ \t]*(\S+)", re.MULTILINE | re.IGNORECASE)


def differing(
    repository: Repository, commit: ObjectID, package: PackageCheckout, written: Collection[str] = ()
) -> list[bytes]:
    """Among its companions and the files at the directory's top, which are all that a spec can name.

    `written` are the paths of a change's file actions. A shared file among them counts too.
    """
    conversion = Conversion(repository)
    path = repository.path_of(package.repo_path)
    folder = repository.find(commit, path)
    files = repository.listing(folder) if folder and stat.S_ISDIR(folder.mode) else []
    tracked = {os.fsdecode(posixpath.basename(file.path)): file for file in files}
    found = [posixpath.join(path, os.fsencode(name)) for name in _missed(package, tracked)]
    for name, file in tracked.items():
        # A package that was written out of a commit has no links.
        if stat.S_ISREG(file.mode) or (stat.S_ISLNK(file.mode) and not package.revision):
            found += _changed(repository, conversion, commit, file, package.directory / name)
    return [*found, *_changed_companions(repository, conversion, commit, package, written)]


def is_unchanged(repository: Repository, conversion: Conversion, file: File, place: Path) -> bool:
    if stat.S_ISLNK(file.mode):
        return place.is_symlink() and os.fsencode(place.readlink()) == repository.content(file)
    return place.is_file() and not place.is_symlink() and conversion.matches(file, place.read_bytes())


def _changed(
    repository: Repository, conversion: Conversion, commit: ObjectID, file: File, place: Path
) -> Iterator[bytes]:
    target = repository.follow(commit, file.path) if stat.S_ISLNK(file.mode) else None
    if not is_unchanged(repository, conversion, file, place):
        yield file.path
    elif target and not is_unchanged(repository, conversion, target, Path(os.path.realpath(place))):
        yield target.path


def _changed_companions(
    repository: Repository,
    conversion: Conversion,
    commit: ObjectID,
    package: PackageCheckout,
    written: Collection[str],
) -> Iterator[bytes]:
    for name in outside_paths(package.repo_path):
        data, path = package.outside.get(name), repository.path_of(name)
        if data is None and name in SHARED:
            continue
        file = repository.follow(commit, path)
        if file is None or data is None:
            is_same = file is None and data is None
        else:
            is_same = conversion.matches(file, data)
        # An edit may also have taken the package out of a shared file.
        if not is_same and (
            name in (*package.companion_paths, *written)
            or (file and name in companion_paths(package.repo_path, {name: repository.content(file)}))
        ):
            yield path


def _missed(package: PackageCheckout, tracked: Collection[str]) -> set[str]:
    """The untracked files that git has to have. Archives are in a lookaside cache; the rest is the user's."""
    names = {path.name for path in package.directory.iterdir() if path.is_file()}
    specs = {name for name in names if name.endswith(".spec")}
    if not specs.isdisjoint(tracked):
        specs &= {*tracked, f"{package.name}.spec"}
    needed = {"sources", *specs, *(name for name in names if name.endswith(".signatures.json"))}
    for spec in specs:
        for value in _PATCH_TAG.findall((package.directory / spec).read_bytes()):
            name = os.fsdecode(value).rpartition("/")[2]
            needed.add(name.replace("%{name}", spec.removesuffix(".spec")))
    return (needed & names).difference(tracked)
