"""The note at the top of a work tree. Outside text is indented or quoted, so that it stays text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import wrap

from cve_agent.base.logs import printable
from cve_agent.package.syntax.scope import extent
from cve_agent.remedies.backport.manual.partial import Partial, Reject
from cve_agent.remedies.backport.manual.record import FOLDER
from cve_agent.result import CarriedPatch, HunkReport, InvestigationResult

_MAX_SHOWN = 12
_MAX_CODE_LINES = 60
_WIDTH = 100
_STEPS = """\
1. Make the rest of the fix in these files. `git diff packaged` shows the whole patch; you need not commit.
2. Delete each `.rej` file once it is dealt with, and `git add` any new file.
3. Hand it back. Without its last flag, this only shows the change:"""


def note(result: InvestigationResult, partial: Partial, rejects: Mapping[str, str], command: str) -> str:
    """`rejects` names the .rej file of each path."""
    assert result.backport
    parts = [
        f"# Finish the backport for {', '.join(result.cves)}",
        _block(wrap(printable(f"{result.package}: {result.summary}"), _WIDTH, break_long_words=False)),
        _STEPS,
        _block([command]),
        f"Upstream's patches are in `{FOLDER}/`. They come from:",
        _block(result.backport.commits),
        *_section("Prerequisites that this release lacks", result.backport.prerequisites),
    ]
    return _with_progress(parts, partial, rejects, result.backport.head_start)


def update_note(
    patch: CarriedPatch, version: str, partial: Partial, rejects: Mapping[str, str], command: str
) -> str:
    parts = [
        f"# Adapt a patch to {version}",
        _block(wrap(f"{patch.name}: {patch.reason}", _WIDTH, break_long_words=False)),
        _STEPS.replace("the fix", "the patch"),
        _block([command]),
        "That takes all work trees beside this one too. If the patch is not needed, add `--drop NAME`.",
    ]
    return _with_progress(parts, partial, rejects, patch.hunks)


def _with_progress(
    parts: list[str], partial: Partial, rejects: Mapping[str, str], hunks: Sequence[HunkReport]
) -> str:
    applied = _section("Applied", [*partial.overlay.changed, *partial.differences])
    misfits = ["## What does not fit", *_misfits(partial, rejects, hunks)] if partial.rejects else []
    return "\n\n".join([*parts, *applied, *misfits]) + "\n"


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [f"## {title}", _block(lines)] if lines else []


def _misfits(partial: Partial, rejects: Mapping[str, str], hunks: Sequence[HunkReport]) -> Iterator[str]:
    nearest = {(each.path, each.hunk): each.nearest_line for each in hunks}
    shown = set()
    for number, reject in enumerate(partial.rejects[:_MAX_SHOWN], 1):
        hunk = reject.hunk
        lines = [f"{reject.path}: {reject.reason}", f"in {rejects[reject.path]}"]
        if hunk:
            header = printable(hunk.header.decode(errors="replace"))
            lines[1] += f": {header}"
            if line := nearest.get((reject.path, header)):
                lines.append(f"the most similar code is near {reject.path}:{line}")
        yield from (f"### {number}", _block(lines))
        if (code := _upstream_code(reject)) and code not in shown:
            shown.add(code)
            yield from ("Upstream's code, with the fix:", code)
    if len(partial.rejects) > _MAX_SHOWN:
        yield f"{len(partial.rejects) - _MAX_SHOWN} more are in:"
        yield _block(dict.fromkeys(rejects[reject.path] for reject in partial.rejects[_MAX_SHOWN:]))


def _upstream_code(reject: Reject) -> str:
    """The whole function if upstream's file is known and it is short, and otherwise the hunk's lines."""
    lines = [line for hunk in reject.hunks for line in hunk.new]
    if reject.hunk and (versions := reject.commit.versions(reject.file.diff)):
        start = reject.hunk.new_start
        rows = extent(versions.after, start + reject.hunk.edits[0].start)
        whole = versions.after.lines[min(rows.start, start) : max(rows.stop, start + len(lines))]
        lines = whole if len(whole) <= _MAX_CODE_LINES else lines
    return _block(line.decode(errors="replace").expandtabs() for line in lines[:_MAX_CODE_LINES])


def _block(lines: Iterable[str]) -> str:
    return "\n".join(f"    {printable(line)}".rstrip() for line in lines)
