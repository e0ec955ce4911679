"""The files that a spec names, from the package directory or the lookaside, checked against their pins."""

import hashlib
import io
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from cve_agent.base.compression import Damaged, decompressed
from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.package.patches.diff import Patch
from cve_agent.package.patches.mailbox import read_mails
from cve_agent.package.patches.parse import parse_patch
from cve_agent.package.pins import Pin, package_file, read_pins
from cve_agent.package.source.archive import Member, list_members
from cve_agent.package.source.cache import open_pinned
from cve_agent.package.source.settings import SourceSettings
from cve_agent.package.source.tree import MAX_FILE_BYTES
from cve_agent.services.packaging.checkout import PackageCheckout


class PackageFiles:
    def __init__(self, checkout: PackageCheckout, settings: SourceSettings, resources: ExitStack) -> None:
        self.settings = settings
        self.failed_patches: set[str] = set()
        """Each downstream patch that did not apply to a file that was read, in words. %prep would fail."""
        self._checkout = checkout
        self._resources = resources
        self._given: Mapping[str, bytes | Path] = {}
        self._members: dict[tuple[str, object], list[Member]] = {}
        self._patches: dict[tuple[str, bool], Patch] = {}

    def having(self, files: Mapping[str, bytes | Path]) -> "PackageFiles":
        """With these in place of the package's own. Archives that stay are still read only once."""
        other = PackageFiles(self._checkout, self.settings, self._resources)
        other._given = {**self._given, **files}
        other._members = self._members
        return other

    @cached_property
    def pins(self) -> dict[str, Pin]:
        return {
            name: pin for name, pin in read_pins(self._checkout.directory).items() if name not in self._given
        }

    def members(self, name: str) -> list[Member]:
        key = (name, self._given.get(name))
        if key not in self._members:
            # An archive that is committed beside the spec is pinned by the repository's own revision.
            stream = self._resources.enter_context(self._open(name))
            self._members[key] = list_members(name, stream, self.settings, self._resources)
        return self._members[key]

    def read(self, name: str) -> bytes:
        with self._open(name) as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise Unsupported(f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB")
        return data

    def digest(self, name: str, algorithm: str) -> str:
        """A pin of that algorithm spares the download."""
        if (pin := self.pins.get(name)) and pin.algorithm == algorithm:
            return pin.digest
        state = hashlib.new(algorithm, usedforsecurity=False)
        with self._open(name) as stream:
            while chunk := stream.read(1 << 20):
                state.update(chunk)
        return state.hexdigest()

    def patch_text(self, name: str) -> bytes:
        """Decompressed if need be."""
        try:
            return b"".join(decompressed(io.BytesIO(self.read(name)), MAX_FILE_BYTES))
        except Damaged as error:
            raise CollectionError(f"the patch {name} {error}") from None

    def patch(self, name: str, *, as_mail: bool = False) -> Patch:
        """One that holds no unified diff has no files. `as_mail` reads it as `git am` does."""
        if (name, as_mail) not in self._patches:
            data = self.patch_text(name)
            try:
                if as_mail:
                    data = b"".join(mail.body for mail in read_mails(data.replace(b"\r\n", b"\n")))
                patch = parse_patch(data)
            except Unsupported:
                patch = Patch(data, (), hides_diff=bool(data.strip()))
            self._patches[name, as_mail] = patch
        return self._patches[name, as_mail]

    def _open(self, name: str) -> BinaryIO:
        pin, given = self.pins.get(name), self._given.get(name)
        if isinstance(given, bytes):
            return io.BytesIO(given)
        if path := given or package_file(self._checkout.directory, name):
            try:
                stream = path.open("rb")
            except OSError as error:
                raise CollectionError(f"{name} cannot be read: {error.strerror}") from None
            if pin is None or pin.matches(stream):
                return stream
            stream.close()
            raise CollectionError(
                f"{name} in the package directory does not match its {pin.algorithm.upper()} checksum"
            )
        if pin is None:
            raise Unsupported(
                f"the spec needs {name}, which is neither in the package directory nor pinned by a checksum"
            )
        if self._checkout.lookaside is None:
            raise CollectionError(
                f"{name} is not in the package directory, and there is no lookaside cache to ask"
            )
        return open_pinned(name, pin, self._checkout.lookaside, self.settings.cache_mib << 20)
