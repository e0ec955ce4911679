"""How git turns a file of the work tree into a blob. Only line ends are converted; no filter runs."""

import hashlib
import os
import re
from pathlib import Path

from dulwich.attrs import GitAttributes, parse_gitattributes_file
from dulwich.config import get_xdg_config_home_path
from dulwich.objects import Blob

from cve_agent.services.branches.repository import File, Refused, Repository, named

_REWRITING = (b"filter", b"working-tree-encoding")
_LONE_CR_OR_NUL = re.compile(rb"\r(?!\n)|\0")


class Conversion:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        users = repository.setting((b"core",), b"attributesFile")
        # dulwich reads neither the user's file nor, in a linked work tree, the repository's own.
        self._attributes = [
            _read(Path(os.fsdecode(users or get_xdg_config_home_path("git", "attributes"))).expanduser()),
            repository.repo.get_gitattributes(),
            _read(repository.shared_folder / "info/attributes"),
        ]
        autocrlf = repository.setting((b"core",), b"autocrlf") or b"false"
        self._is_automatic = autocrlf.lower() not in (b"false", b"no", b"off", b"0")

    def matches(self, file: File, data: bytes) -> bool:
        """Whether a file that holds `data` is unchanged."""
        if Blob.from_string(data).id == file.blob:
            return True
        if self._of(file.path).get(b"filter") == b"lfs":
            return f"\noid sha256:{hashlib.sha256(data).hexdigest()}\n".encode() in self._repository.content(
                file
            )
        return Blob.from_string(self._normalised(file.path, data)).id == file.blob

    def stored(self, path: bytes, data: bytes, old: File | None) -> bytes:
        """What to commit. A new file keeps its bytes, since a patch with other line ends does not apply."""
        attributes = self._of(path)
        rewriting = [name for name in _REWRITING if attributes.get(name)]
        rewriting += [b"ident"] if attributes.get(b"ident") and b"$Id:" in data else []
        if rewriting:
            raise Refused(f"git's attribute {named(rewriting)} rewrites {named([path])}; commit it with git")
        if old:
            return data if b"\r\n" in self._repository.content(old) else self._normalised(path, data)
        if b"\r\n" in data and self._text(path) is True:
            raise Refused(
                f"git's attribute text would take the CRLF line ends out of {named([path])}, which needs"
                " them; commit the line `*.patch -text` to .gitattributes first"
            )
        return data

    def _normalised(self, path: bytes, data: bytes) -> bytes:
        text = self._text(path)
        is_text = text is True or (text is None and not _LONE_CR_OR_NUL.search(data))
        return data.replace(b"\r\n", b"\n") if is_text else data

    def _text(self, path: bytes) -> bool | None:
        """None where git goes by the content."""
        attributes = self._of(path)
        text = False if attributes.get(b"binary") else attributes.get(b"text", attributes.get(b"crlf"))
        if text is not None:
            return None if text == b"auto" else bool(text)
        if attributes.get(b"eol"):
            return True
        return None if self._is_automatic else False

    def _of(self, path: bytes) -> dict[bytes, object]:
        return {name: value for each in self._attributes for name, value in each.match_path(path).items()}


def _read(path: Path) -> GitAttributes:
    return GitAttributes(parse_gitattributes_file(str(path)) if path.is_file() else [])
