"""Downloads a release from its Source URL, if that is on a host of the package's upstream."""

import re
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from cve_agent.base.content_cache import PARTIAL, evict
from cve_agent.base.errors import CollectionError, Unsupported, storing
from cve_agent.base.files import digest_of
from cve_agent.base.http import MIB, Http, safe_url
from cve_agent.base.retry import RetrySettings
from cve_agent.base.scratch import cache_dir
from cve_agent.remedies.upstream.address import public_addresses
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import Upstream, known_upstream

_ABSENT = (403, 404, 410)
_KEPT_SECONDS = 24 * 3600
_WEB_PAGE = re.compile(rb"(?i)\s*<(?:!doctype html|html)")


@dataclass(frozen=True)
class Downloads:
    upstream: Upstream
    home: str | None
    """The spec's URL tag."""
    forges: ForgeSettings
    retry: RetrySettings
    max_mib: int
    cache_mib: int

    def __call__(self, location: str) -> tuple[Path, str]:
        """The file is kept for a day, since every sweep prepares the update again."""
        url = self._checked(location)
        with storing("the new archive"):
            folder = cache_dir("archives")
            entry = folder / f"url-{digest_of(url)}"
            if not entry.is_file() or time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                evict(folder, self.cache_mib * MIB)
                self.retry.call(lambda: self._download(url, entry))
        return entry, url

    def _checked(self, location: str) -> str:
        try:
            parts = urlsplit(location)
        except ValueError:
            raise Unsupported("its address is malformed") from None
        if parts.scheme not in ("http", "https") or "@" in parts.netloc:
            raise Unsupported(f"{safe_url(location)} is not a plain HTTPS address")
        url = parts._replace(scheme="https", fragment="").geturl()
        if not self._is_upstreams(url):
            raise Unsupported(
                f"{parts.netloc} is not a host of the package's known upstream; if it is official, add it to"
                " forges.upstreams"
            )
        return url

    def _is_upstreams(self, url: str) -> bool:
        """The host of a repository or a site that publishes one, or the home page's, or one below that."""
        package, host = self.upstream.package, _host(url)
        known = [*(each.url for each in self.upstream.repositories), *self.forges.upstreams.get(package, ())]
        published = known_upstream("", None, [url], self.forges).repositories
        home = _host(self.home or "").removeprefix("www.")
        return (
            host in map(_host, known)
            or not set(published).isdisjoint(self.upstream.repositories)
            or (bool(home) and f".{host}".endswith(f".{home}"))
        )

    def _download(self, url: str, entry: Path) -> None:
        partial = entry.with_name(PARTIAL + uuid.uuid4().hex)
        try:
            with partial.open("w+b") as file:
                Http().download(
                    url,
                    file.write,
                    max_bytes=self.max_mib * MIB,
                    check=lambda each: public_addresses(_host(each), self.forges),
                )
                file.seek(0)
                if _WEB_PAGE.match(file.read(200)):
                    raise Unsupported(f"{safe_url(url)} sent a web page in place of the file")
            partial.replace(entry)
        except CollectionError as error:
            if error.status in _ABSENT:
                raise Unsupported(str(error)) from None
            raise
        finally:
            partial.unlink(missing_ok=True)


def _host(url: str) -> str:
    """With the port, if it has one."""
    return "".join(url.lower().split("/")[2:3])
