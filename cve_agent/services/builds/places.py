"""A file or folder of a yum repository, on this machine or on a server."""

import posixpath
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from cve_agent.base.errors import CollectionError, TooLarge
from cve_agent.base.http import MIB, Http


@dataclass(frozen=True)
class Place:
    server: str
    """`https://host`, or empty for this machine."""
    path: str
    """Absolute, without `..`, and not percent-encoded."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """From a URL or an absolute path. Raises ValueError."""
        if "://" not in text and not text.startswith("file:"):
            return cls("", _normal(text))
        url = urlsplit(text)
        is_local = url.scheme == "file" and url.netloc in ("", "localhost")
        return cls("" if is_local else f"{url.scheme}://{url.netloc.lower()}", _normal(unquote(url.path)))

    def __truediv__(self, relative: str) -> "Place":
        return Place(self.server, _normal(f"{self.path}/{relative}"))

    def __str__(self) -> str:
        return self.server + quote(self.path) if self.server else self.path

    def holds(self, other: "Place") -> bool:
        return other.server == self.server and other.path.startswith(self.path.rstrip("/") + "/")


def _normal(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


class Files:
    """Raises CollectionError; a file that this machine lacks has status 404, as one on a server has."""

    def __init__(self) -> None:
        self._http = Http()

    def copy(self, place: Place, write: Callable[[bytes], object], max_bytes: int) -> None:
        if place.server:
            self._http.download(str(place), write, max_bytes=max_bytes)
            return
        for start in range(0, max_bytes + 1, MIB):
            if not (chunk := read_part(Path(place.path), start, MIB)):
                return
            if start + len(chunk) > max_bytes:
                raise TooLarge(f"{place} is larger than the limit of {max_bytes / MIB:g} MiB")
            write(chunk)

    def read_range(self, place: Place, start: int, length: int) -> bytes:
        if place.server:
            return self._http.read_range(str(place), start, length)
        return read_part(Path(place.path), start, length)


def read_part(path: Path, start: int, length: int) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise CollectionError(f"{path} cannot be read: it is not a file")
        with path.open("rb") as file:
            file.seek(start)
            return file.read(length)
    except OSError as error:
        status = 404 if isinstance(error, FileNotFoundError) else None
        raise CollectionError(f"{path} cannot be read: {error.strerror}", status=status) from None
