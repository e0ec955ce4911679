"""The packages in a folder, in any layout."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cve_agent.base.errors import InputError, Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.spec.locate import find_spec
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.layout import NAME, ROOT, repo_path_of
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.settings import PackagingSettings


@dataclass(frozen=True)
class Target:
    name: str
    directory: Path
    repo_path: str
    spec: str
    """The spec's file name. Empty where a package's directory shows none."""

    @property
    def label(self) -> str:
        return printable(str(self.directory / self.spec))

    def checkout(self, settings: PackagingSettings) -> PackageCheckout:
        """Raises OSError, CollectionError or Unsupported if it cannot be read."""
        any(self.directory.iterdir())  # Or a closed directory would pass for one without a spec.
        checkout = replace(checkout_of(self.directory, settings), name=self.name)
        if find_spec(self.directory, self.name).name != self.spec:
            raise Unsupported(f"{self.spec} is not a file")
        return checkout


def find_targets(folders: Sequence[Path], settings: PackagingSettings) -> list[Target]:
    targets: list[Target] = []
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        found = [each for place in _directories(folder, settings) for each in _in(place.resolve(), settings)]
        if not found:
            places = (f"{each}/" for each in settings.directories if each != ROOT)
            raise InputError(f"{folder} holds no spec file, and neither does {' or '.join(places)} in it")
        targets += found
    return list(dict.fromkeys(targets))


def _directories(folder: Path, settings: PackagingSettings) -> Iterator[Path]:
    if is_package := bool(_specs(folder)):
        yield folder
    for pattern in settings.directories:
        # A package's own folders may hold an unpacked source, with upstream's spec.
        if pattern == ROOT or (pattern == NAME and is_package) or not (folder / pattern).parent.is_dir():
            continue
        for child in sorted((folder / pattern).parent.iterdir()):
            if child.name.startswith(".") or not child.is_dir():
                continue
            is_closed = not os.access(child, os.R_OK | os.X_OK)
            if is_closed or _specs(child) or repo_path_of(child.resolve(), settings.directories):
                yield child


def _in(directory: Path, settings: PackagingSettings) -> list[Target]:
    specs = _specs(directory)
    repo_path = repo_path_of(directory, settings.directories) if specs else ""
    if not specs or (repo_path and len(specs) == 1):
        return [Target(directory.name, directory, repo_path, "".join(specs))]
    return [Target(spec.removesuffix(".spec"), directory, repo_path, spec) for spec in specs]


def _specs(directory: Path) -> list[str]:
    return sorted(path.name for path in directory.glob("[!.]*.spec"))
