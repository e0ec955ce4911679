"""Windows into text files and literal searches of them, shared by the package and source tools."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import Field, StringConstraints

from cve_agent.base.http import MIB
from cve_agent.base.schema import Section
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.result import Outcome
from cve_agent.services.model.interface import Json

MAX_FILE_BYTES = 8 * MIB
MAX_SCAN_BYTES = 48 * MIB
MAX_SCAN_MEMBERS = 50_000
MAX_LINE_MATCHES = 40
MAX_LINE_CHARS = 200

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]*$")
]


class Query(Section):
    query: Name
    """Literal text; letter case is ignored."""


class Window(Section):
    path: Name
    start_line: int | None = Field(default=None, ge=1)
    """Counted from 1."""
    max_lines: int | None = Field(default=None, ge=1)


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000]


def decode(data: bytes) -> str:
    return data.decode(errors="replace")


def read_window(inquiry: Inquiry, data: bytes, window: Window) -> Json:
    lines = data.splitlines(keepends=True)
    first = window.start_line or 1
    wanted = decode(b"".join(lines[first - 1 :][: window.max_lines]))
    content = inquiry.excerpt(wanted)
    return {
        "content": content,
        "start_line": first,
        "end_line": first + len(content.encode().splitlines()) - 1 if content else None,
        "total_lines": len(lines),
        "truncated": len(content) < len(wanted),
    }


def matching_lines(files: Iterable[tuple[str, bytes]], query: str) -> Iterator[Json]:
    needle = query.encode().lower()
    for path, data in files:
        if is_binary(data) or needle not in data.lower():
            continue
        for number, line in enumerate(data.splitlines(), 1):
            if (column := line.lower().find(needle)) >= 0:
                start = 0 if len(line) <= MAX_LINE_CHARS else max(0, column - MAX_LINE_CHARS // 4)
                yield {"path": path, "line": number, "text": decode(line[start : start + MAX_LINE_CHARS])}


def counts(result: Json) -> Json:
    """The parts of a read or search that are safe to log."""
    safe = {key: value for key, value in result.items() if isinstance(value, int) or key == "path"}
    sizes = {key: len(result[key]) for key in ("matches", "content", "paths") if key in result}
    return {**safe, **{f"{key}_count": size for key, size in sizes.items()}, **result.get("provenance", {})}


def outcome(result: Json, found: bool) -> Outcome:
    return "partial" if result["truncated"] else "success" if found else "empty"
