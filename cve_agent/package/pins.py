"""The checksums that pin a package's archives: `sources`, or Azure Linux's `*.signatures.json`."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cve_agent.base.errors import Unsupported

_TAGGED = re.compile(
    r"(?P<algorithm>SHA512|SHA256|MD5) ?\((?P<name>.+)\) ?= ?(?P<digest>[0-9a-f]+)", re.IGNORECASE
)
_OLD = re.compile(r"(?P<digest>[0-9a-f]{32})[ \t]+\*?(?P<name>\S.*)", re.IGNORECASE)
_DIGITS = {"sha512": 128, "sha256": 64, "md5": 32}
_MAX_BYTES = 4 << 20
Digest = Callable[[str, str], str]
"""From a file's name and an algorithm."""


class Pin(NamedTuple):
    algorithm: str
    digest: str

    def __str__(self) -> str:
        return f"{self.algorithm}:{self.digest}"

    @property
    def weak(self) -> bool:
        return self.algorithm == "md5"

    def matches(self, stream: BinaryIO) -> bool:
        """Reads the stream to its end and rewinds it."""
        state = hashlib.new(self.algorithm, usedforsecurity=not self.weak)
        while chunk := stream.read(1 << 20):
            state.update(chunk)
        stream.seek(0)
        return state.hexdigest() == self.digest


def package_file(directory: Path, name: str) -> Path | None:
    """The regular file of that name, if there is one. Unsupported if a link leads out of the directory."""
    path = directory / name
    try:
        inside = "/" not in name and path.resolve().is_relative_to(directory.resolve())
        if inside:
            return path if path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        raise Unsupported(f"{name!r} cannot be the name of a package file") from None
    raise Unsupported(f"{name} points out of the package directory")


def read_pins(directory: Path) -> dict[str, Pin]:
    """By file name. Raises Unsupported if a pin file is malformed."""
    entries = _sources(_text(directory, "sources"))
    for path in sorted(directory.glob("*.signatures.json")):
        entries += _signatures(path.name, _text(directory, path.name))
    pins: dict[str, Pin] = {}
    for name, pin in entries:
        if not re.fullmatch(rf"[0-9a-f]{{{_DIGITS[pin.algorithm]}}}", pin.digest):
            raise Unsupported(f"the checksum of {name} is not a {pin.algorithm.upper()} digest")
        earlier = pins.setdefault(name, pin)
        if earlier.algorithm == pin.algorithm and earlier != pin:
            raise Unsupported(f"{name} is pinned to two different checksums")
        if earlier.weak:
            pins[name] = pin
    return pins


def _text(directory: Path, name: str) -> str:
    path = package_file(directory, name)
    if path is None:
        return ""
    if path.stat().st_size > _MAX_BYTES:
        raise Unsupported(f"{name} is larger than {_MAX_BYTES >> 20} MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Unsupported(f"{name} is not UTF-8 text") from None


def _sources(text: str) -> list[tuple[str, Pin]]:
    entries = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if found := _TAGGED.fullmatch(line) or _OLD.fullmatch(line):
            algorithm = found.groupdict().get("algorithm", "md5").lower()
            entries.append((found["name"], Pin(algorithm, found["digest"].lower())))
        elif line and not line.startswith("#"):
            raise Unsupported(f"line {number} of `sources` is not of the form `SHA512 (name) = digest`")
    return entries


def _signatures(name: str, text: str) -> list[tuple[str, Pin]]:
    try:
        digests = json.loads(text)["Signatures"]
        return [(file, Pin("sha256", digest.lower())) for file, digest in digests.items()]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Unsupported(f'{name} is not of the form {{"Signatures": {{name: digest}}}}') from None


def repinned(directory: Path, replaced: Mapping[str, str | None], digest: Digest) -> dict[str, bytes]:
    """The new content of each pin file that changes. `replaced` has each old name's new one, or None."""
    changed: dict[str, bytes] = {}
    for name in ("sources", *(path.name for path in sorted(directory.glob("*.signatures.json")))):
        old = path.read_bytes() if (path := package_file(directory, name)) else b""
        new = (_repinned_sources if name == "sources" else _repinned_signatures)(
            old.decode(), replaced, digest
        )
        changed |= {name: new.encode()} if new.encode() != old else {}
    return changed


def _repinned_sources(text: str, replaced: Mapping[str, str | None], digest: Digest) -> str:
    mark = "\ufeff" * text.startswith("\ufeff")
    lines = [(line, _sources(line)) for line in text.removeprefix(mark).splitlines(keepends=True)]
    if not any(name in replaced for _, pinned in lines for name, _ in pinned):
        return text
    kept = []
    for line, pinned in lines:
        # The tools that read the file take no mixture of the old form and the new.
        if not pinned or not (pinned[0][0] in replaced or _OLD.fullmatch(line.strip())):
            kept.append(line)
        elif new := replaced.get(pinned[0][0], pinned[0][0]):
            kept.append(f"SHA512 ({new}) = {digest(new, 'sha512')}{line[len(line.rstrip()) :]}")
    return mark + "".join(kept)


def _repinned_signatures(text: str, replaced: Mapping[str, str | None], digest: Digest) -> str:
    for old, new in replaced.items():
        entry = rf'{re.escape(json.dumps(old))}(\s*:\s*)"[0-9a-fA-F]*"'
        if new is None:
            text = re.sub(rf"{entry}\s*,\s*|(?:,\s*)?{entry}", "", text, count=1)
        elif found := re.search(entry, text):
            pinned = f'{json.dumps(new)}{found[1]}"{digest(new, "sha256")}"'
            text = text[: found.start()] + pinned + text[found.end() :]
    return text
