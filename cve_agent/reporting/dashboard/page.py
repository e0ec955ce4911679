"""The dashboard as one HTML file, which fetches nothing."""

import base64
import hashlib
import re
from collections.abc import Iterator
from importlib.resources import files
from itertools import groupby, pairwise
from operator import itemgetter

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from cve_agent.base.scratch import APPLICATION
from cve_agent.reporting.dashboard.board import Board
from cve_agent.reporting.dashboard.report import HEADINGS

_SIGNS = {"+": "added", "-": "removed", "@": "hunk"}
_WEB_ADDRESS = re.compile(r"https?://[^\s/]", re.IGNORECASE)
# They would hide or reorder what a reviewer reads.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


def html_page(board: Board, options: str) -> Iterator[bytes]:
    """`options` are those that make a command use the same tracker."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_visible
    )
    environment.tests["web_address"] = lambda text: bool(text and _WEB_ADDRESS.match(text))
    environment.filters["diff_lines"] = _diff_lines
    style, script = _resource("page.css"), _resource("page.js")
    parts = environment.from_string(_resource("page.html")).stream(
        report=board.report,
        diffs=board.diffs,
        sharing=board.sharing(),
        headings=HEADINGS,
        program=APPLICATION,
        options=options,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
    )
    parts.enable_buffering(1000)
    return (part.encode(errors="replace") for part in parts)


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _visible(value: object) -> object:
    if type(value) is not str:
        return value
    return _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", value)


def _diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each run of lines of one kind."""
    lines = [line.removesuffix("\r") for line in diff.removesuffix("\n").split("\n")]
    runs = groupby(zip(_kinds(lines), lines, strict=True), itemgetter(0))
    return ((kind, "\n".join(line for _, line in run)) for kind, run in runs)


def _kinds(lines: list[str], *, is_inner: bool = False) -> Iterator[str]:
    """An added patch file is all added lines, so its own signs give the colour."""
    pairs = enumerate(pairwise(lines))
    starts = [at for at, (old, new) in pairs if old.startswith("--- ") and new.startswith("+++ ")]
    yield from [""] * (starts[0] if starts else len(lines))
    for start, end in pairwise([*starts, len(lines)]):
        old, new, *body = lines[start:end]
        yield from ("file", "file")
        if not is_inner and old == "--- /dev/null" and new.endswith((".patch", ".diff")):
            yield from _kinds([line[1:] for line in body], is_inner=True)
        else:
            yield from (_SIGNS.get(line[:1], "") for line in body)
