"""Which CVEs, which package and which release stream a ticket is about."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cve_agent.base.identifiers import CVE_ID, PACKAGE_NAME, cve_ids
from cve_agent.base.nvr import Nvr

# `[prefix] CVE-1 CVE-2 ... component: title [stream]`; people also leave the CVEs for later in the line.
_HEAD = re.compile(
    r"(?P<prefixes>(?:\[[^\]]*\]\s*|(?:TRIAGE|CLONE)[\s-]+(?=\[|CVE-))*)"
    rf"(?P<cves>(?:{CVE_ID.pattern}(?:\s*(?:[/&+;]|and\b)\s*(?=CVE-)|[\s,:]*))*)(?P<cut>\.\.\.\s+)?"
    r"(?:(?P<component>[^\s:]\S*?)\s?:(?:\s|$)|(?P<unspaced>[^\s:]+):(?![:/])(?=[^\s/]*(?:\s|$)))?",
    re.IGNORECASE,
)
# A purl has the same shape.
_MODULAR = re.compile(r"(?!pkg:)(?P<module>[\w.+-]+:[\w.+-]+)/(?P<package>.+)")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
# Not an index, as in `buffer[length]`.
_TAIL = re.compile(r"(?:\s*(?:(?<!\w)|(?=\[\w+-))\[[^\[\]]*\])+[\s.]*$")
_NO_STREAM = re.compile(r"(?:cve|cwe|ghsa)-.*|[a-z]+-[0-9]{4}[-:][0-9]+|[^a-z]*|.")
_NAME_AND_RELEASE = re.compile(r"[a-z][a-z-]*-(?:[0-9][\w.]*|all|rawhide)")
_STREAM = re.compile(r"[a-z0-9][a-z0-9._+-]{0,99}")
_SPACED_RELEASE = re.compile(r"([a-z]) (?=[a-z ]*(?:[0-9]|rawhide))")
_COMPONENT_LABEL = "pscomponent:"
_MAX_SUMMARY = 1000


@dataclass(frozen=True)
class Subject:
    cves: list[str]
    package: str | None
    title: str
    """The description of the flaw, without ids, package or stream."""
    stream: str | None = None
    """The release stream in lower case, such as `hummingbird-1`."""
    module: str | None = None
    """`toolkit:3` for the component `toolkit:3/demo`."""
    doubt: str | None = None
    """Why the fields above may not be what the ticket means."""
    tags: tuple[str, ...] = ()
    """Words in the summary's brackets that `stream` overruled, since they do not look like a release."""


class Keys(NamedTuple):
    """What a workspace ticket states beside its summary, which may then be free text."""

    package: str | None = None
    cves: Sequence[str] = ()
    stream: str | None = None


_NO_KEYS = Keys()


class _Component(NamedTuple):
    text: str
    package: str | None
    module: str | None


def stream_name(typed: str) -> str:
    """`[Fedora 43]` is fedora-43."""
    name = re.sub(r"\s+", "-", typed.strip().strip("[]").strip().lower())
    if not _STREAM.fullmatch(name):
        raise ValueError("must be a stream's name, such as fedora-43")
    return name


def subject_of(
    summary: str, labels: list[str], fixed_in_build: str | None = None, keys: Keys = _NO_KEYS
) -> Subject:
    summary = " ".join(summary.split())
    too_long, summary = len(summary) > _MAX_SUMMARY, summary[:_MAX_SUMMARY]
    head = _HEAD.match(summary)
    assert head, "every part of the pattern is optional"
    # An id further on, as in "incomplete fix for CVE-...", is this ticket's only if none leads.
    named = cve_ids(head["cves"]) or cve_ids(summary)
    if not head["component"] and ": " in summary:
        named = cve_ids(" ".join([*named, summary.partition(": ")[0]]))
    cves = list(dict.fromkeys(named + [label.upper() for label in labels if CVE_ID.fullmatch(label)]))

    components = _components(head, labels, Nvr.parse(fixed_in_build or ""), keys.package)
    modules = _distinct(component.module for component in components)
    rest = summary[head.end() :]
    tail = _TAIL.search(rest)
    streams = _streams(head["prefixes"], tail[0] if tail else "") or _streams(rest, "")
    tags = [word for word in streams if keys.stream and not _NAME_AND_RELEASE.fullmatch(word)]
    streams = _distinct([keys.stream, *(word for word in streams if word not in tags)])

    doubt = None
    if len(names := _distinct(each.package or each.text for each in components)) > 1:
        doubt = f"the ticket names more than one package: {', '.join(names)}"
    elif components and not components[0].package:
        doubt = f"the ticket's component, {components[0].text}, is not a package's name"
    elif keys.cves and (others := [cve for cve in cves if cve not in keys.cves]):
        doubt = f"the ticket's summary or labels name {', '.join(others)}, and its `cves` do not"
    elif head["unspaced"] and len(components) == 1 and not keys.package:
        doubt = f"the summary does not clearly name {head['unspaced']} as the package"
    elif len(modules) > 1:
        doubt = f"the ticket names more than one module: {', '.join(modules)}"
    elif len(streams) > 1:
        doubt = f"the ticket names more than one release stream: {', '.join(streams)}"
    elif not keys.cves and (too_long or (head["cut"] and cves == named)):
        doubt = "the summary is cut short, so the ticket may cover more than it shows"
    return Subject(
        cves=list(keys.cves) or cves,
        package=next((component.package for component in components if component.package), None),
        title=re.sub(r"^[^\s:]+: ", "", rest[: tail.start() if tail else None].strip()),
        stream=next(iter(streams), None),
        module=next(iter(modules), None),
        doubt=doubt,
        tags=tuple(word for word in tags if word != keys.stream),
    )


def _components(
    head: re.Match[str], labels: list[str], built: Nvr | None, stated: str | None
) -> list[_Component]:
    """Each place that names the component, the surest first."""
    labelled = [label.partition(":")[2] for label in labels if label.lower().startswith(_COMPONENT_LABEL)]
    word = head["component"] or head["unspaced"]
    # A word before a colon is surely the package only when it follows the ids.
    texts = [word, *labelled] if head["cves"] else [*labelled, word]
    if stated:
        texts = [stated, *labelled, head["component"] if head["cves"] else None]
    return [_component(text) for text in (*texts, built.name if built else None) if text]


def _component(text: str) -> _Component:
    modular = _MODULAR.fullmatch(text)
    name = modular["package"] if modular else text
    package = name if PACKAGE_NAME.fullmatch(name) else None
    return _Component(text, package, modular["module"] if modular else None)


def _streams(prefixes: str, tail: str) -> list[str]:
    """A last bracket of one word is a stream. Elsewhere, or in a list, a word must look like one."""
    found: list[str] = []
    for text, at_end in ((tail, True), (prefixes, False)):
        for bracket in reversed(_BRACKETS.findall(text.lower())):
            words = _SPACED_RELEASE.sub(r"\1-", bracket).replace(",", " ").split()
            if (at_end and len(words) == 1) or all(map(_NAME_AND_RELEASE.fullmatch, words)):
                found += [word for word in words if not _NO_STREAM.fullmatch(word)]
    return _distinct(found)


def _distinct(names: Iterable[str | None]) -> list[str]:
    return list({name.casefold(): name for name in names if name}.values())
