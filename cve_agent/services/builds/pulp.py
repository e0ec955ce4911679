"""Pulp's directory listings as the store of builds and SBOMs."""

import html
import re
import time
from datetime import UTC, datetime
from functools import lru_cache, partial
from urllib.parse import quote

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import Http, safe_url
from cve_agent.base.moments import parse_moment
from cve_agent.base.nvr import Nvr
from cve_agent.services.builds.interface import MAX_SBOM_BYTES, Build, SbomLocation, is_miss
from cve_agent.services.builds.settings import PulpSettings
from cve_agent.services.builds.source_rpm import SourceRpm, read_source_rpm

# A listing serves every package with the same first letter, so a sweep reuses it for this long.
_LISTING_SECONDS = 60
# The name ends at its suffix, because a long one touches the date that follows it.
_ENTRY = re.compile(
    r'(?:<a href="(?:\./)?(?P<link>[^"/]+)">[^<]*</a>|^[ \t]*(?P<plain>[^\s<]+\.(?:rpm|sbom)))'
    r"[ \t]*(?P<date>\d\d-[A-Za-z]{3}-\d{4} \d\d:\d\d)?",
    re.MULTILINE,
)


class PulpStore:
    has_builds = True

    def __init__(self, settings: PulpSettings) -> None:
        self._settings = settings
        self._http = Http()
        self._listing_during = lru_cache(maxsize=64)(lambda url, _period: self._read_listing(url))
        self._header_during = lru_cache(maxsize=64)(lambda url, _period: self._read_header(url))

    def builds(self, package: str) -> list[Build]:
        url = self._url(self._settings.source_path.replace("{letter}", package[0].lower()))
        return [
            Build(nvr, _uploaded(date), url)
            for name, date in self._listing(url).items()
            if name.startswith(package) and name.endswith(".src.rpm")
            if (nvr := Nvr.parse(name)) and nvr.name == package
        ]

    def source_rpm(self, build: Build) -> SourceRpm | None:
        return self._header_during(build.source + quote(f"{build.nvr}.src.rpm"), _period())

    def sboms(self, package: str) -> list[SbomLocation]:
        component = re.sub(r"[._+]", "-", package.lower())
        url = self._url(self._settings.sbom_path.replace("{component}", component))
        found = [
            SbomLocation(url + quote(name), identity=name, uploaded=_uploaded(date))
            for name, date in self._listing(url).items()
            if name.endswith(".sbom")
        ]
        return sorted(found, key=lambda sbom: sbom.uploaded or datetime.min.replace(tzinfo=UTC))

    def read_sbom(self, location: SbomLocation) -> bytes:
        chunks: list[bytes] = []
        self._http.download(location.url, chunks.append, max_bytes=MAX_SBOM_BYTES)
        return b"".join(chunks)

    def _url(self, path: str) -> str:
        return f"{self._settings.url}/{path.strip('/')}/"

    def _listing(self, url: str) -> dict[str, str | None]:
        return self._listing_during(url, _period())

    def _read_header(self, url: str) -> SourceRpm | None:
        try:
            return read_source_rpm(partial(self._http.read_range, url))
        except CollectionError as error:
            if is_miss(error):
                return None
            raise

    def _read_listing(self, url: str) -> dict[str, str | None]:
        """File name to date. Pulp has no empty directories, so 404 means that there are no files."""
        response = self._http.get(url, accept=(200, 404))
        if response.status == 404:
            return {}
        page = response.body.decode(errors="replace")
        entries = {
            html.unescape(entry["link"] or entry["plain"]): entry["date"] for entry in _ENTRY.finditer(page)
        }
        if not any(name.endswith((".rpm", ".sbom")) for name in entries) and "Index of" not in page:
            raise CollectionError(f"{safe_url(url)} sent a page that is not a directory listing")
        return entries


def _period() -> float:
    return time.monotonic() // _LISTING_SECONDS


def _uploaded(date: str | None) -> datetime | None:
    try:
        return parse_moment(date) if date else None
    except ValueError:
        return None
