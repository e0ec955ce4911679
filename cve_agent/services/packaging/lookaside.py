"""The caches that hold a package's source archives."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote

from cve_agent.base.errors import CollectionError
from cve_agent.services.packaging.checkout import Lookaside
from cve_agent.services.packaging.settings import PackagingSettings

# Object stores answer 403 for a file that they lack.
_MISSES = (403, 404, 410)
_FILE = "{file}"


@dataclass(frozen=True)
class Lookasides:
    """Tries the repository's cache, then the original dist-git's. The checksum makes either one safe."""

    package: str
    """The name of its directory."""
    metadata: bytes | None
    settings: PackagingSettings
    spec_name: Callable[[], str] | None = None

    def named(self, spec_name: Callable[[], str]) -> Self:
        return replace(self, spec_name=spec_name)

    def download(self, filename: str, algorithm: str, digest: str, destination: Path) -> str:
        # Imported here so that `backport` starts quickly when the archive is at hand.
        from cve_agent.base.http import MIB, Http

        failures = []
        for url in self._urls(quote(filename, safe="+~"), f"{algorithm.lower()}/{digest}"):
            try:
                with destination.open("wb") as stream:
                    Http().download(url, stream.write, max_bytes=self.settings.max_download_mib * MIB)
            except CollectionError as error:
                failures.append(error)
            else:
                return url
        faults = [error for error in failures if error.status not in _MISSES]
        if not faults:
            raise CollectionError(f"{filename} is in neither the package directory nor a lookaside cache")
        fault = max(faults, key=lambda error: error.retryable)
        raise CollectionError(
            f"{filename} is not in the package directory, and its download failed: {fault}",
            retryable=fault.retryable,
            retry_after=fault.retry_after,
        )

    def _urls(self, file: str, checksum: str) -> list[str]:
        origin, own = self._distgit_url(), self.settings.lookaside_url
        name = self.spec_name() if self.spec_name else self.package
        # Versioned packages keep their dist-git's name there: golang1.25 is golang.
        imported = (origin or "").rstrip("/").removesuffix(".git").rpartition("/")[2] or name
        # Hummingbird's cache goes by the directory's name.
        first, *others = (name, self.package) if origin is None else (self.package, imported, name)
        distgits = [
            (base, imported)
            for prefix, base in self.settings.distgit_lookasides.items()
            if origin is None or origin.partition("://")[2].startswith(prefix)
        ]
        urls = (
            base.replace(_FILE, file)
            if _FILE in base
            else f"{base}/{quote(folder, safe='+')}/{file}/{checksum}/{file}"
            for base, folder in [(own, first), *distgits, *((own, other) for other in others)]
            if base
        )
        return list(dict.fromkeys(urls))

    def _distgit_url(self) -> str | None:
        """Empty for an independent package; None where no metadata tells."""
        try:
            metadata = json.loads(self.metadata or b"")
            return str((metadata.get("fedora") or {}).get("git_url") or metadata.get("source") or "")
        except (ValueError, AttributeError):
            return None


@dataclass(frozen=True)
class ArchivesAtHand:
    """Archives are not in git, so a commit's are first looked for in the work tree."""

    directory: Path
    caches: Lookaside

    def named(self, spec_name: Callable[[], str]) -> Self:
        return replace(self, caches=self.caches.named(spec_name))

    def download(self, filename: str, algorithm: str, digest: str, destination: Path) -> str:
        path = self.directory / Path(filename).name
        if path.is_file():
            with path.open("rb") as file:
                found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
            if found.hexdigest() == digest:
                shutil.copyfile(path, destination)
                return str(path)
        return self.caches.download(filename, algorithm, digest, destination)
