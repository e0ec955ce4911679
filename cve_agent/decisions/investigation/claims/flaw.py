"""The names by which a ticket's flaw can be recognised in a spec, an SBOM or source code."""

import re

from cve_agent.decisions.investigation.ticket_facts import TicketFacts
from cve_agent.services.tickets.analysis import Analysis
from cve_agent.services.tickets.ticket import Comment

_ECOSYSTEM = re.compile(r"^(python3?|nodejs|node|rust|perl|rubygem|php|ocaml|ghc)-|[.-]js$")
_WORD = re.compile(r"[a-z0-9]+")
_SYMBOL = re.compile(r"\b[A-Za-z_][A-Za-z0-9_]{5,99}\b(?=\(\)|`? function\b)")
_CODE_NAME = re.compile(
    r"\b[\w/-]{1,100}(?:\.(?:c|cc|cpp|h|py|go|rs|js)\b|\(\)"
    r"|(?= (?:applet|module|plugin|backend|extension|parser|decoder|filter|driver|support|feature)\b))"
)
_NEGATED = re.compile(
    r"\b(?:without|disabled?|no)[ -](?:the )?(\w+)|\b(\w+)(?: support)? (?:is )?(?:disabled|turned off)\b",
    re.IGNORECASE,
)
_MIN_TERM_CHARS = 3
_MAX_TERM_CHARS = 100


def words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def base_name(name: str) -> str:
    """`python3-tiny-uri2.1` and `tiny-uri` are one project."""
    name = _ECOSYSTEM.sub("", name.lower())
    for shorter in (name.rstrip("0123456789.-"), name.rstrip("0123456789.-").removeprefix("lib")):
        name = shorter if len(shorter) >= _MIN_TERM_CHARS else name
    return name


class Component:
    """An upstream component that the CVE names. Its terms match too much rather than too little."""

    def __init__(self, name: str, package: str) -> None:
        self.name = name
        self.terms = list(dict.fromkeys(term for word in name.lower().split() for term in _terms(word)))
        # `tiny-uri` is also written tiny_uri, Tiny::URI and tinyuri.
        spellings = ("[-_./: ]{0,2}".join(_WORD.findall(term)) for term in self.terms)
        self.pattern = re.compile("|".join(spellings).encode())
        self.is_package = base_name(name) == base_name(package)
        self.is_foreign = not (self.is_package or self.named_in(package))

    def named_in(self, text: str) -> bool:
        return self.pattern.search(text.lower().encode(errors="replace")) is not None

    @property
    def sbom_queries(self) -> list[str]:
        spelled = (joint.join(_WORD.findall(term)) for term in self.terms for joint in ("-", "_", ".", ""))
        return list(dict.fromkeys([self.name, *self.terms, *spelled]))


def _terms(word: str) -> list[str]:
    path = re.sub(r"(?<=[^/])@.*", "", word[:_MAX_TERM_CHARS])
    segments = [part for part in re.split("[/:]", path) if part and not re.fullmatch("v?[0-9.]+", part)]
    if not segments:
        return []
    last = segments[-1].rpartition("-")[2] if segments[-1].startswith("golang-") else segments[-1]
    # A CVE names a Go package, while SBOMs and specs list the module that holds it.
    module = ["/".join(segments[:3])] if len(segments) > 3 and "." in segments[0] else []
    return [term for term in (base_name(last), *module) if _WORD.search(term)]


class Flaw:
    """Made from the ticket's own fields and the trusted analysis only, since anyone can write a comment."""

    def __init__(self, facts: TicketFacts) -> None:
        text = f"{facts.summary}\n{facts.description}"
        self.cves = frozenset(facts.cves)
        self.components = [Component(name, facts.package) for name in facts.affected_components]
        self.words = words(" ".join([text, *facts.affected_components]))
        self.subject_words = words(
            " ".join([facts.summary, *facts.affected_components, *_CODE_NAME.findall(facts.description)])
        )
        """Those that say where the flaw is. The description's prose also names attackers and conditions."""
        self.negated_words = words(" ".join(word for found in _NEGATED.findall(text) for word in found))
        """Features whose absence may be what exposes the flaw."""
        self.package_words = words(f"{facts.package} {base_name(facts.package)}")
        self.functions = frozenset(_SYMBOL.findall(text))
        """Names written as `name()` or "name function"."""
        analysis = Analysis(facts.cve_analysis_block or "", Comment(body=""))
        trusted = facts.analysis_trusted and analysis.block and all(map(analysis.covers, facts.cves))
        self.analysis = analysis if trusted else None
