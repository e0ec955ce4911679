"""Lists, reads and searches the package's directory in the packaging repository."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import cve_ids
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.claims.exclusions import exclusions
from cve_agent.decisions.investigation.claims.patches import naming_patches
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.ledger import Claim, Observation, Support, refusal
from cve_agent.decisions.investigation.tools import text
from cve_agent.services.model.interface import Json

MAX_LISTED_PATHS = 500


def _paths(inquiry: Inquiry) -> list[str]:
    """Regular files only. The tools open nothing else, so no path or link leads out of the directory."""
    root = inquiry.source.checkout.directory
    found = []
    for parent, directories, names in os.walk(root):
        directories[:] = [name for name in directories if name != ".git"]
        files = (Path(parent, name) for name in names)
        found += [file.relative_to(root).as_posix() for file in files if _is_regular(file)]
    return sorted(path for path in found if path.isprintable())


def _is_regular(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()


def _read(inquiry: Inquiry, path: str) -> bytes | None:
    """None for a file that is binary or over the limit."""
    try:
        with (inquiry.source.checkout.directory / path).open("rb") as file:
            data = file.read(text.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CollectionError(f"the package file {path} cannot be read: {error.strerror}") from None
    return None if len(data) > text.MAX_FILE_BYTES or text.is_binary(data) else data


def text_files(inquiry: Inquiry) -> tuple[dict[str, bytes], bool]:
    """The text files within the scan limit, and whether that is all of them."""
    files: dict[str, bytes] = {}
    size = 0
    for path in _paths(inquiry):
        if (data := _read(inquiry, path)) is not None:
            size += len(data)
            if size > text.MAX_SCAN_BYTES:
                return files, False
            files[path] = data
    return files, True


def list_package_files(inquiry: Inquiry, _: Section) -> Observation:
    """List the package's packaging files: spec, patches, build configuration."""
    paths = _paths(inquiry)
    result = {"paths": paths[:MAX_LISTED_PATHS], "truncated": len(paths) > MAX_LISTED_PATHS}
    return _observed(inquiry, result, _carried(inquiry, text_files(inquiry)[0], []), found=bool(paths))


def read_package_file(inquiry: Inquiry, window: text.Window) -> Observation:
    """Read a packaging file. It is neither the upstream source nor what the binary RPMs install."""
    inquiry.require_read_budget()
    path = window.path.removeprefix("./").removeprefix(f"{inquiry.source.checkout.repo_path}/")
    if path not in _paths(inquiry):
        return refusal("package_file", "the package directory has no such file", final=False)
    if (data := _read(inquiry, path)) is None:
        return refusal("package_file", "the file is binary or larger than 8 MiB")
    files = text_files(inquiry)[0]
    supports = _settings(inquiry, path, data, files)
    result = {"path": path, **text.read_window(inquiry, data, window)}
    supports += _carried(inquiry, files, [(path, result["content"])])
    return _observed(inquiry, result, supports, found=bool(result["content"]))


def search_package_files(inquiry: Inquiry, arguments: text.Query) -> Observation:
    """Find lines in the packaging files, such as a build option or a CVE id. No match proves nothing."""
    files, complete = text_files(inquiry)
    found = list(islice(text.matching_lines(files.items(), arguments.query), text.MAX_LINE_MATCHES + 1))
    matches = found[: text.MAX_LINE_MATCHES]
    supports = []
    for path in dict.fromkeys(match["path"] for match in matches):
        supports += _settings(inquiry, path, files[path], files)
    naming = [match for match in matches if inquiry.flaw.cves.intersection(cve_ids(match["text"]))]
    supports += _carried(inquiry, files, [(match["path"], match["text"]) for match in naming])
    result = {"matches": matches, "truncated": len(found) > len(matches) or not complete}
    return _observed(inquiry, result, supports, found=bool(matches))


def _observed(inquiry: Inquiry, result: Json, supports: list[Support], *, found: bool) -> Observation:
    result["provenance"] = inquiry.provenance()
    return Observation("package_file", result, text.outcome(result, found), text.counts(result), supports)


def _settings(inquiry: Inquiry, path: str, data: bytes, files: dict[str, bytes]) -> list[Support]:
    """What the spec, or a configuration file that it declares, leaves out of the build."""
    with suppress(Unsupported):
        spec = inquiry.source.spec
        is_spec = data == spec.content
        if is_spec or all(path in (item.file for item in build.sources) for build in spec.builds):
            return exclusions(
                text.decode(data),
                is_spec=is_spec,
                flaw=inquiry.flaw,
                every_file=map(text.decode, files.values()),
                source_paths=lambda: inquiry.prepared().paths(),
            )
    return []


def _carried(inquiry: Inquiry, files: dict[str, bytes], shown: list[tuple[str, str]]) -> list[Support]:
    """A patch for the CVE may be cited by its content, its name, or its tag or comment in the spec."""
    supports = []
    with suppress(Unsupported):
        for patch in naming_patches(inquiry.source.spec, files, inquiry.flaw.cves):
            passages = [*patch.labels, *(content for path, content in shown if path == patch.file)]
            supports += [Support(Claim.FIXED, passage, patch.fixes) for passage in passages if patch.fixes]
    return supports
