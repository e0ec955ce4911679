"""What a triage question is about, as far as code can tell."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cve_agent.base.errors import InputError
from cve_agent.base.identifiers import CVE_ID, cve_ids
from cve_agent.base.schema import Record
from cve_agent.services.feeds.dependencies import is_dependency_file
from cve_agent.triage.entry import WORD, plain_ids
from cve_agent.triage.keywords import STOP_WORDS
from cve_agent.triage.store import Store

MAX_CHARACTERS = 20_000
_MAX_NAME_WORDS = 5
_MAX_NAMES = 10
_MAX_WORDS = 200
_ADVISORY_ID = re.compile(
    r"(?i)\b(?:GHSA(?:-[a-z0-9]{4}){3}|(?:GO|MAL|OSV|PYSEC|RUSTSEC)-[0-9]{4}-[0-9]{1,9})\b"
)
_VERSION = re.compile(r"(?<![\w.-])v?[0-9]+(?:\.[0-9x]+)+[\w.+~-]*")
# The words of asking, which say nothing about the product or the flaw.
_FILLER = STOP_WORDS.union(
    WORD.findall(
        "actively advisories advisory affect affected affecting affects against bad bug bugs check compare"
        " critical cve cves dependencies exploited find first fix flaw flaws give issue issues know known"
        " latest list look most need new now patch please prioritise prioritize priority problem problems"
        " recent risk s scan security serious severe show tell top triage up urgent version vuln"
        " vulnerabilities vulnerability vulnerable vulns wild worry worst"
    )
)


class Query(Record):
    text: str
    cves: list[str] = []
    advisories: list[str] = []
    files: list[str] = []
    products: list[str] = []
    vendors: list[str] = []
    words: list[str] = []
    """What is left: the kind of flaw, or a product that the store does not know."""
    versions: list[str] = []

    @property
    def topic(self) -> str:
        """What to search for. Beside ids or files, stray words are taken as talk about those."""
        if self.cves or self.advisories or self.files:
            return ""
        return " ".join([*self.vendors, *self.products, *self.words])


def checked_text(text: str) -> str:
    if not text.strip():
        raise InputError("give a CVE id, a product or some words about the flaw")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the query is longer than the limit of {MAX_CHARACTERS:,} characters")
    return plain_ids(text.encode(errors="replace").decode().replace("\0", " ").strip())


def advisory_ids(text: str) -> list[str]:
    return list(dict.fromkeys(_ADVISORY_ID.findall(text)))


def without_ids(text: str) -> str:
    return _ADVISORY_ID.sub(" ", CVE_ID.sub(" ", text))


def bare_name(word: str) -> str:
    return word.lstrip("\"'`(").rstrip("\"'`),;:?!.")


def split_files(arguments: Sequence[str]) -> tuple[str, list[Path]]:
    """A command line's text without the lock files and SBOMs that it names, and those files."""
    words: list[str] = []
    files: list[Path] = []
    for argument in arguments:
        for word in [argument] if os.path.isfile(argument) else argument.split():  # noqa: PTH113
            name = bare_name(word)
            fits = is_dependency_file(name) or name.lower().endswith((".json", ".lock", ".mod", ".txt"))
            # os.path, because pathlib raises on a name that is too long.
            if fits and os.path.isfile(name):  # noqa: PTH113
                files.append(Path(name))
            elif fits and (len(argument.split()) == 1 or "/" in name) and "://" not in name:
                # Searching for a mistyped path would report a clean project.
                raise InputError(f"{name[:200]} is not a file")
            else:
                words.append(word)
    return " ".join(words), files


def parse_query(text: str, files: Sequence[Path], store: Store) -> Query:
    """Products and vendors are the runs of words that the store knows as such."""
    text = checked_text(text) if text.strip() or not files else ""
    rest = without_ids(text)
    words = WORD.findall(_VERSION.sub(" ", rest).lower())[:_MAX_WORDS]
    products, vendors, others = _names(words, store)
    return Query(
        text=text,
        cves=cve_ids(text),
        advisories=advisory_ids(text),
        files=list(dict.fromkeys(map(str, files))),
        products=list(dict.fromkeys(products))[:_MAX_NAMES],
        vendors=list(dict.fromkeys(vendors))[:_MAX_NAMES],
        words=[word for word in others if word not in _FILLER],
        versions=_VERSION.findall(rest),
    )


def _names(words: Sequence[str], store: Store) -> tuple[list[str], list[str], list[str]]:
    runs = [
        [" ".join(words[start:end]) for end in range(min(len(words), start + _MAX_NAME_WORDS), start, -1)]
        for start in range(len(words))
    ]
    candidates = {
        run for longest_first in runs for run in longest_first if not _FILLER.issuperset(run.split())
    }
    known_products, known_vendors = (store.known_names(kind, candidates) for kind in ("product", "vendor"))
    products: list[str] = []
    vendors: list[str] = []
    others: list[str] = []
    at = 0
    while at < len(words):
        name = next((run for run in runs[at] if run in known_products or run in known_vendors), words[at])
        at += len(name.split())
        before_product = at < len(words) and not known_products.isdisjoint(runs[at])
        if name in known_vendors and (before_product or name not in known_products):
            vendors.append(name)
        else:
            (products if name in known_products else others).append(name)
    return products, vendors, others
