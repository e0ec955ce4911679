"""The files of Azure Linux's repository that its CI expects to change along with a package's Release."""

import re
from collections.abc import Sequence
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.locate import read_spec

_MANIFESTS = "toolkit/resources/manifests/package"
_TIES = "toolkit/scripts/check_entangled_specs.py"
_TIED_RELEASES = re.compile(r"^version_release_matching_groups = \[.*?^\]", re.MULTILINE | re.DOTALL)


def companion_caveats(source: PackageSource, cves: Sequence[str]) -> list[str]:
    """One for each kind of file that is left for a person to edit."""
    directory, build = source.checkout.directory.resolve(), source.spec.builds[0]
    root = directory.parent.parent
    caveats = [
        f"{cve}.nopatch says that the package needs no patch for it; delete that file"
        for cve in cves
        if (directory / f"{cve}.nopatch").exists()
    ]
    if build.name == "glibc":
        caveats.append("each spec that requires glibc-static names this Release, and needs a bump of its own")
    if not (root / _MANIFESTS).is_dir():
        return [
            *caveats,
            f"{_MANIFESTS} is not at hand; if it lists this package, raise the Release there too",
        ]
    manifests = [
        path.name
        for path in sorted((root / _MANIFESTS).glob("*.txt"))
        if any(line.rsplit("-", 2)[0] in build.packages for line in _text(path).splitlines())
    ]
    if manifests:
        caveats.append(f"raise the Release in {_MANIFESTS} too, which CI checks: {', '.join(manifests)}")
    if tied := _tied_specs(root, f"{directory.parent.name}/{directory.name}/{source.spec_name}"):
        caveats.append(f"CI wants the same Release in {', '.join(tied)}; raise it there too")
    return [printable(caveat) for caveat in caveats]


def _tied_specs(root: Path, own: str) -> list[str]:
    """The script that lists them is read as text, never run."""
    listing = _TIED_RELEASES.search(_text(root / _TIES))
    groups = (
        re.findall(r'"([^"\n]+\.spec)"', part) for part in (listing[0] if listing else "").split("frozenset")
    )
    return [path for group in groups if own in group for path in group if path != own]


def _text(path: Path) -> str:
    try:
        return read_spec(path).decode("utf-8-sig", "replace")
    except Unsupported:
        return ""
