"""The files of Azure Linux's repository that its CI expects to change along with a package's Release."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec import syntax
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.tags import TAG
from cve_agent.package.spec.unknown import is_known
from cve_agent.remedies.backport.explain import listed
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.outside import MANIFEST_FOLDER, MANIFESTS, TIES

_TIED_RELEASES = re.compile(r"^version_release_matching_groups = \[.*?^\]", re.MULTILINE | re.DOTALL)
_LINE = re.compile(r"\ufeff?(?P<name>\S+)-(?P<version>[^-\s]+)-(?P<release>[^-\s]+)\.\w+\.rpm\s*")
_DEBUGINFO = "-debuginfo"


class _Binary(NamedTuple):
    epoch: str = "0"
    version: str = ""
    release: str = ""

    def is_on(self, line: re.Match[str]) -> bool:
        versions = (self.version, f"{self.epoch}:{self.version}")
        return line["version"] in versions and line["release"] == self.release


class _BinaryReader(Reader):
    """Keeps each subpackage's own Epoch, Version and Release."""

    def binaries(self) -> dict[str, _Binary]:
        main = {tag: value.text for tag, value in self.tags.main.items() if tag in _Binary._fields}
        names = (self.macros.value("NAME"), *self.tags.subpackages)
        return {name: _Binary(**main | self._own.get(name, {})) for name in names}

    def _read_all(self, text: str) -> None:
        self._own: dict[str, dict[str, str]] = {}
        super()._read_all(text)

    def _outside_prep(self, line: str) -> None:
        if self._section == "package" and (tag := TAG.match(line)) and tag[1].lower() in _Binary._fields:
            value = "" if self.macros.doubt else tag[4].strip()
            self._own.setdefault(self.tags.subpackages[-1], {})[tag[1].lower()] = value
        super()._outside_prep(line)


def raised_manifests(checkout: PackageCheckout, old: Spec, new: Spec) -> tuple[dict[str, bytes], list[str]]:
    """The new content of the manifests that change, and caveats for the lines that are left to a person."""
    manifests = {path: data for path, data in checkout.outside.items() if path in MANIFESTS}
    if not manifests:
        return {}, [
            f"{MANIFEST_FOLDER} is not at hand; if it lists this package, raise the Release there too"
        ]
    binaries = cache(lambda architecture: (_binaries(old, architecture), _binaries(new, architecture)))
    names = {name for build in old.builds for name in build.packages}
    own, edited = checkout.companion_paths, {}
    left: dict[str, list[str]] = {}
    for path, data in manifests.items():
        # The state does not cover a manifest that is not the package's own, so an edit could undo another.
        before, after = binaries(MANIFESTS[path]) if path in own else ({}, {})
        lines = data.decode(errors="surrogateescape").split("\n")
        for number, line in enumerate(map(_LINE.fullmatch, lines)):
            if line is None:
                continue
            name = line["name"] if line["name"] in before else line["name"].removesuffix(_DEBUGINFO)
            release = after.get(name, _Binary()).release
            if name in before and before[name].is_on(line) and release and is_known(release):
                start, end = line.span("release")
                lines[number] = line.string[:start] + release + line.string[end:]
            elif name in names or name in before or _may_be_built(line, before):
                left.setdefault(path, []).append(line["name"])
        if (content := "\n".join(lines).encode(errors="surrogateescape")) != data:
            edited[path] = content
    return edited, [_left_caveat(left)] if left else []


def _binaries(spec: Spec, architecture: str) -> dict[str, _Binary]:
    """The main package comes first. A spec that cannot be read for the architecture has none."""
    try:
        return _BinaryReader(
            syntax.decode(spec.content), spec.directory, spec.settings, architecture
        ).binaries()
    except Unsupported:
        return {}


def _may_be_built(line: re.Match[str], binaries: Mapping[str, _Binary]) -> bool:
    """A macro can add a subpackage, or name one, in a way that was not followed."""
    name, main = next(iter(binaries.items()), ("", _Binary()))
    return main.is_on(line) and (line["name"].startswith(f"{name}-") or not all(map(is_known, binaries)))


def _left_caveat(left: Mapping[str, Sequence[str]]) -> str:
    names = list(dict.fromkeys(name for names in left.values() for name in names))
    return printable(
        f"{MANIFEST_FOLDER} lists {listed(names)} in a way that could not be matched to the spec; CI checks"
        f" the Release there, so raise it by hand in {', '.join(path.rpartition('/')[2] for path in left)}"
    )


def companion_caveats(source: PackageSource, cves: Sequence[str]) -> list[str]:
    """One for each other kind of file that is left for a person to edit."""
    checkout = source.checkout
    caveats = [
        f"{cve}.nopatch says that the package needs no patch for it; delete that file"
        for cve in cves
        if (checkout.directory / f"{cve}.nopatch").exists()
    ]
    if source.spec.builds[0].name == "glibc":
        caveats.append("each spec that requires glibc-static names this Release, and needs a bump of its own")
    if tied := _tied_specs(checkout.outside.get(TIES, b""), f"{checkout.repo_path}/{source.spec_name}"):
        caveats.append(f"CI wants the same Release in {', '.join(tied)}; raise it there too")
    return [printable(caveat) for caveat in caveats]


def _tied_specs(script: bytes, own: str) -> list[str]:
    """The script that lists them is read as text, never run."""
    listing = _TIED_RELEASES.search(script.decode("utf-8-sig", "replace"))
    groups = (
        re.findall(r'"([^"\n]+\.spec)"', part) for part in (listing[0] if listing else "").split("frozenset")
    )
    return [path for group in groups if own in group for path in group if path != own]
