"""The files of Azure Linux's repository that its CI expects to change along with a package."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec import syntax
from cve_agent.package.spec.binaries import Binary, binaries_of
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.unknown import is_known
from cve_agent.remedies.backport.explain import listed
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.outside import MANIFEST_FOLDER, MANIFESTS, TIES

_TIES = r"(?ms)^{}_matching_groups = \[.*?^\]"
_LINE = re.compile(r"\ufeff?(?P<name>\S+)-(?P<version>[^-\s]+)-(?P<release>[^-\s]+)\.\w+\.rpm\s*")
_DEBUGINFO = "-debuginfo"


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
            built = after.get(name, Binary())
            if name in before and _is_on(before[name], line) and built.is_known:
                epoch = "".join(line["version"].rpartition(":")[:2])
                start, end = line.start("version"), line.end("release")
                lines[number] = (
                    f"{line.string[:start]}{epoch}{built.version}-{built.release}{line.string[end:]}"
                )
            elif name in names or name in before or _may_be_built(line, before):
                left.setdefault(path, []).append(line["name"])
        if (content := "\n".join(lines).encode(errors="surrogateescape")) != data:
            edited[path] = content
    return edited, [_left_caveat(left)] if left else []


def _binaries(spec: Spec, architecture: str) -> dict[str, Binary]:
    """The main package comes first. A spec that cannot be read for the architecture has none."""
    try:
        return binaries_of(Reader(syntax.decode(spec.content), spec.directory, spec.settings, architecture))
    except Unsupported:
        return {}


def _is_on(binary: Binary, line: re.Match[str]) -> bool:
    versions = (binary.version, f"{binary.epoch}:{binary.version}")
    return line["version"] in versions and line["release"] == binary.release


def _may_be_built(line: re.Match[str], binaries: Mapping[str, Binary]) -> bool:
    """A macro can add a subpackage, or name one, in a way that was not followed."""
    name, main = next(iter(binaries.items()), ("", Binary()))
    return _is_on(main, line) and (line["name"].startswith(f"{name}-") or not all(map(is_known, binaries)))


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
    if tied := tied_specs(source, "version_release"):
        caveats.append(f"CI wants the same Release in {', '.join(tied)}; raise it there too")
    return [printable(caveat) for caveat in caveats]


def tied_specs(source: PackageSource, tags: Literal["version", "version_release"]) -> list[str]:
    """Those that must have the same tags. The script that lists them is read as text, never run."""
    script, own = source.checkout.outside.get(TIES, b""), f"{source.checkout.repo_path}/{source.spec_name}"
    listing = re.search(_TIES.format(tags), script.decode("utf-8-sig", "replace"))
    groups = (
        re.findall(r'"([^"\n]+\.spec)"', part) for part in (listing[0] if listing else "").split("frozenset")
    )
    return [path for group in groups if own in group for path in group if path != own]
