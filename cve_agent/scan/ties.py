"""Which package a scanner's finding is about."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from cve_agent.scan.scanner_reports import Reported
from cve_agent.scan.targets import Target

_VENDORED = re.compile(r"(?:^|/)(?:_?vendor|node_modules|third_party|site-packages|pkg/mod)/.*")
_VERSION = re.compile(r"-(?=v?[0-9]+[.-]|[0-9]+$)")


class Ties:
    """A finding goes to the package that its path names, and else to each that holds its component."""

    def __init__(self, reported: Sequence[Reported], targets: Sequence[Target]) -> None:
        self._by_path: dict[Target, list[Reported]] = {}
        self._by_component: dict[str, list[Reported]] = {}
        places: dict[str, list[Target]] = {}
        for target in targets:
            for place in {str(target.directory), target.repo_path, f"{target.name}-"} - {""}:
                places.setdefault(place, []).append(target)
        for each in dict.fromkeys(reported):
            if each.installed_from:
                named: Sequence[Target] = places.get(f"{each.installed_from}-", [])
            else:
                named = targets if len(targets) == 1 else _named(each.path, places)
            if len(named) == 1:
                self._by_path.setdefault(named[0], []).append(each)
            elif not each.installed_from:
                self._by_component.setdefault(each.purl.lower(), []).append(each)

    def of(self, target: Target, purls: Iterable[str]) -> list[Reported]:
        held = dict.fromkeys(map(str.lower, purls)) if self._by_component else {}
        shared = (each for purl in held for each in self._by_component.get(purl, ()))
        return [*self._by_path.get(target, ()), *shared]


def _named(path: str, places: dict[str, list[Target]]) -> list[Target]:
    """By the package's directory, or a folder called NAME-VERSION. A bare name could be any folder's."""
    own = PurePosixPath(_VENDORED.sub("", path))
    folders = [own, *own.parents]
    directories = [str(each) for each in folders] + ["/".join(each.parts[-2:]) for each in folders]
    unpacked = [part[: found.end()] for part in own.parts for found in _VERSION.finditer(part)]
    for names in (directories, unpacked):
        if found := {target for name in names for target in places.get(name, ())}:
            return list(found)
    return []
