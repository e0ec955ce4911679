"""A workspace's builds.yaml, srpms/ and sboms/ as the store of builds and SBOMs."""

import hashlib
import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.moments import Moment
from cve_agent.base.nvr import Nvr
from cve_agent.base.schema import Section, describe
from cve_agent.base.yaml_file import read_yaml
from cve_agent.services.builds.interface import MAX_SBOM_BYTES, Build, SbomLocation
from cve_agent.services.builds.places import read_part
from cve_agent.services.builds.source_rpm import SourceRpm, read_source_rpm


def _nvr(text: object) -> Nvr:
    if (nvr := Nvr.parse(str(text))) is None:
        raise ValueError("must be name-version-release")
    return nvr


class _Row(Section):
    nvr: Annotated[Nvr, BeforeValidator(_nvr)]
    uploaded: Moment | None = None


class FolderStore:
    def __init__(self, root: Path, spec_nvr: Callable[[str], Nvr | None]) -> None:
        """`spec_nvr` gives the NVR of a package's spec, which counts as built where there is no list."""
        self._root = root
        self._listing = root / "builds.yaml"
        self._spec_nvr = spec_nvr

    @property
    def has_builds(self) -> bool:
        return os.path.lexists(self._listing)

    def builds(self, package: str) -> list[Build]:
        if self.has_builds:
            listed = _read_builds(self._listing, _stamp(self._listing))
            return [build for build in listed if build.nvr.name == package]
        nvr = self._spec_nvr(package)
        return [Build(nvr, None, "the spec, as there is no builds.yaml", is_published=False)] if nvr else []

    def source_rpm(self, build: Build) -> SourceRpm | None:
        named = {Nvr.parse(path.name): path for path in sorted(self._root.glob("srpms/*.src.rpm"))}
        tagged = (path for nvr, path in named.items() if nvr and build.is_of(nvr))
        if (path := named.get(build.nvr) or next(tagged, None)) is None:
            return None
        return read_source_rpm(partial(read_part, path))

    def sboms(self, package: str) -> list[SbomLocation]:
        path = self._root / (name := f"sboms/{package}.spdx.json")
        return [SbomLocation(name, _digest(path, _stamp(path)))] if path.is_file() else []

    def read_sbom(self, location: SbomLocation) -> bytes:
        path = self._root / location.url
        try:
            if path.stat().st_size > MAX_SBOM_BYTES:
                raise CollectionError(f"{path} is larger than the limit of {MAX_SBOM_BYTES // 2**20} MiB")
            return path.read_bytes()
        except OSError as error:
            raise CollectionError(f"{path} cannot be read: {error.strerror}") from None


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError as error:
        raise CollectionError(f"{path} cannot be read: {error.strerror}") from None
    return f"{status.st_size}-{status.st_mtime_ns}"


@lru_cache(maxsize=1024)
def _digest(path: Path, _stamp: str) -> str:
    """By content, so that saving the same SBOM again ends nobody's decision."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise CollectionError(f"{path} cannot be read: {error.strerror}") from None


@lru_cache(maxsize=1)
def _read_builds(path: Path, _stamp: str) -> list[Build]:
    try:
        rows = TypeAdapter(list[_Row]).validate_python(read_yaml(path) or [])
    except InputError as error:
        raise CollectionError(str(error)) from None
    except ValidationError as error:
        raise CollectionError(f"{path} must be a list of `nvr` and `uploaded`: {describe(error)}") from None
    return [Build(row.nvr, row.uploaded, path.name) for row in rows]
