"""The caches that hold a package's source archives."""

import json
from pathlib import Path
from urllib.parse import quote

from cve_agent.base.errors import CollectionError
from cve_agent.services.packaging.settings import PackagingSettings

# Object stores answer 403 for a file that they lack.
_MISSES = (403, 404, 410)


class Lookasides:
    """Tries the repository's cache, then the original dist-git's. The checksum makes either one safe."""

    def __init__(self, package: str, metadata: bytes | None, settings: PackagingSettings) -> None:
        self._package = package
        self._metadata = metadata
        self._settings = settings

    def download(self, filename: str, algorithm: str, digest: str, destination: Path) -> str:
        # Imported here so that `backport` starts quickly when the archive is at hand.
        from cve_agent.base.http import MIB, Http

        failures = []
        file = quote(filename, safe="+~")
        for folder in self._folders():
            url = f"{folder}/{file}/{algorithm.lower()}/{digest}/{file}"
            try:
                with destination.open("wb") as stream:
                    Http().download(url, stream.write, max_bytes=self._settings.max_download_mib * MIB)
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

    def _folders(self) -> list[str]:
        origin = self._distgit_url()
        # Versioned packages keep their dist-git's name there: golang1.25 is golang.
        name = (origin or "").rstrip("/").removesuffix(".git").rpartition("/")[2] or self._package
        own = self._settings.lookaside_url
        distgits = [
            base
            for prefix, base in self._settings.distgit_lookasides.items()
            if origin is None or origin.partition("://")[2].startswith(prefix)
        ]
        places = [(own, self._package), *((base, name) for base in distgits), (own, name)]
        return list(dict.fromkeys(f"{base}/{quote(folder, safe='+')}" for base, folder in places if base))

    def _distgit_url(self) -> str | None:
        """Empty for an independent package; None where no metadata tells."""
        try:
            metadata = json.loads(self._metadata or b"")
            return str((metadata.get("fedora") or {}).get("git_url") or metadata.get("source") or "")
        except (ValueError, AttributeError):
            return None
