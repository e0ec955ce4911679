"""Lists, reads and searches the package's directory in the packaging repository."""

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import CLEARS, Conclusion, Observation, refusal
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
    # A file's name may point at a fix, but says nothing of how the package is built.
    return replace(_observed(inquiry, result, paths), bears_on={Conclusion.FIXED})


def read_package_file(inquiry: Inquiry, window: text.Window) -> Observation:
    """Read a packaging file. It is neither the upstream source nor what the binary RPMs install."""
    inquiry.require_read_budget()
    path = window.path.removeprefix("./").removeprefix(f"{inquiry.source.checkout.repo_path}/")
    if path not in _paths(inquiry):
        return refusal("package_file", "the package directory has no such file", final=False)
    if (data := _read(inquiry, path)) is None:
        return refusal("package_file", "the file is binary or larger than 8 MiB")
    result = {"path": path, **text.read_window(inquiry, data, window)}
    return _observed(inquiry, result, [result["content"]])


def search_package_files(inquiry: Inquiry, arguments: text.Query) -> Observation:
    """Find lines in the packaging files, such as a build option or a CVE id. No match proves nothing."""
    files, complete = text_files(inquiry)
    found = list(islice(text.matching_lines(files.items(), arguments.query), text.MAX_LINE_MATCHES + 1))
    matches = found[: text.MAX_LINE_MATCHES]
    result = {"matches": matches, "truncated": len(found) > len(matches) or not complete}
    return _observed(inquiry, result, [match["text"] for match in matches])


def _observed(inquiry: Inquiry, result: Json, passages: list[str]) -> Observation:
    result["provenance"] = inquiry.provenance()
    outcome = text.outcome(result, any(passages))
    return Observation("package_file", result, outcome, text.counts(result), CLEARS, passages)
