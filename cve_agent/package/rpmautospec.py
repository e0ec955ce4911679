"""What rpmautospec does to a spec before a build: it numbers %autorelease, and writes the changelog."""

import re
from contextlib import suppress
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.base.nvr import Nvr
from cve_agent.package.spec import profiles, syntax
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.locate import within_limit
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.unknown import is_known

_BOM = b"\xef\xbb\xbf"
_USED = re.compile(rb"^[^#\n]*(?<!%)%\{?\??auto(?:release|changelog)\b", re.MULTILINE)
_DEFINITION = b"""\
%define autorelease(e:s:pb:n) %{?-p:0.}%{lua:
    release_number = NUMBER;
    base_release_number = tonumber(rpm.expand("%{?-b*}%{!?-b:1}"));
    print(release_number + base_release_number - 1);
}%{?-e:.%{-e*}}%{?-s:.%{-s*}}%{!?-n:%{?dist}}
"""
_PREFACE = re.compile(
    rb"## START: Set by rpmautospec\n(?:## [^%\\\n]*\n){0,4}?"
    rb"(?:" + re.escape(_DEFINITION).replace(b"NUMBER", rb"([0-9]{1,9})") + rb")?"
    rb"## END: Set by rpmautospec\n"
)
_CHANGELOG = re.compile(
    rb"^(?:%changelog(?:\s|$)|[ \t]*%\{?\??autochangelog\b)", re.MULTILINE | re.IGNORECASE
)
_LEADING_MACRO = re.compile(rb"^[ \t]*%(?!%)[{?]*(\w*)", re.MULTILINE)


@dataclass(frozen=True)
class Unwritten:
    """A spec without what rpmautospec writes."""

    text: bytes
    number: int | None
    """The count of commits that %autorelease was given."""


def may_be_rewritten(content: bytes) -> bool:
    return bool(_USED.search(content))


def unwritten(content: bytes) -> Unwritten | None:
    """None if the parts to leave out may hold more than a number and a changelog."""
    # rpmautospec reads the spec as text, and so changes its line ends.
    text, number = content.replace(b"\r\n", b"\n"), None
    if preface := _PREFACE.match(text):
        text, number = text[preface.end() :], int(preface[1]) if preface[1] else None
    elif text.startswith(b"## START: Set by rpmautospec"):
        return None
    end = found.start() if (found := _CHANGELOG.search(text)) else len(text)
    return Unwritten(text[:end].strip(b"\n"), number) if _is_only_changelog(text[end:]) else None


def _is_only_changelog(text: bytes) -> bool:
    """rpm reads on, so a section, a macro or the end of a condition there could add to the build."""
    depth = 0
    for name in _LEADING_MACRO.findall(text.lower()):
        if name == b"if":
            depth += 1
        elif depth and name in (b"else", b"endif"):
            depth -= name == b"endif"
        elif name not in (b"changelog", b"autochangelog"):
            return False
    return True


def is_counted(spec: Spec) -> bool:
    """Whether the count of commits is all that is unknown of the Release."""
    with suppress(Unsupported):
        return spec.builds[0].release is None and bool(nvr_at(spec, 1))
    return False


def nvr_at(spec: Spec, number: int) -> Nvr:
    """With that count of commits. Raises Unsupported if the Release is unknown even so."""
    definition = _DEFINITION.replace(b"NUMBER", b"%d" % number)
    build = evaluate(definition + spec.content.removeprefix(_BOM), spec.directory, spec.settings).builds[0]
    if build.release is None:
        raise Unsupported("the spec's Release cannot be known without running its code")
    return Nvr(build.name, build.version, build.release)


def epoch_and_version(spec: Spec, content: bytes) -> tuple[str, str]:
    """Of an earlier state of the spec; the count starts again where they change. Raises Unsupported."""
    text = syntax.decode(within_limit(content, "the spec"))
    tags = Reader(text, None, spec.settings, profiles.architectures(spec.settings)[0]).tags.main
    epoch, version = (tags[name].text if name in tags else "" for name in ("epoch", "version"))
    if not (version and is_known(epoch + version)):
        raise Unsupported("its Version cannot be known")
    return epoch, version
