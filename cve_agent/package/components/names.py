"""How a component may be named in paths and text. It matches too much, as a match only raises doubt."""

import re

from cve_agent.base.component import Component

GO_STANDARD_LIBRARY = Component("stdlib", "Go")
_GO_ROOT = re.compile(
    "archive|bufio|builtin|bytes|cmd|cmp|compress|container|context|crypto|database|debug|embed|encoding"
    "|errors|expvar|flag|fmt|go|hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin"
    "|reflect|regexp|runtime|slices|sort|strconv|strings|structs|sync|syscall|testing|text|time|unicode"
    "|unique|unsafe|weak"
)
_GO_ITSELF = re.compile(r"(go|golang)[0-9.]*|std|stdlib|toolchain|github\.com/golang/go(/.*)?|go\.dev(/.*)?")
_IN_GO_STANDARD_LIBRARY = re.compile(
    r"golang\.org/x/(net/(http2?|idna|dns|route)|crypto/(chacha20\w*|cryptobyte|hkdf|sha3)"
    r"|text/(secure|transform|unicode))(/.*)?"
)
_FORGES = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
_PLACEHOLDERS = frozenset({"", "na", "none", "null", "unknown", "unspecified", "various", "multiple", "tbd"})
_PREFIX = re.compile(
    r"^(python[0-9.]*|nodejs|node|rust|perl|rubygem|php|ocaml|ghc|golang|go|js|apache|gnu)[-_]"
)
_SUFFIX = re.compile(r"([-_.](v?[0-9][\w.+~-]*|js|es|go|rs|ng|sys|src|min|libs?|devel|static|utils|core))+$")
_WORD = re.compile("[a-z0-9]+")
_MIN_STEM_CHARS = 3
_MAX_SHORT_CHARS = 4


def stem(name: str) -> str:
    """`python3-tiny_uri2.1`, `libtinyuri` and `tiny-uri-sys` may be one project."""
    name = _SUFFIX.sub("", _PREFIX.sub("", name.lower()))
    for shorter in (name.rstrip("0123456789."), name.rstrip("0123456789.").removeprefix("lib")):
        name = shorter if len(shorter) >= _MIN_STEM_CHARS else name
    return "-".join(_WORD.findall(name))


class Names:
    def __init__(self, component: Component) -> None:
        self.component = component
        name = component.name.lower()
        words = [word for word in re.split(r"[\s,;()]+", name) if re.search("[a-z]", word)]
        self.terms = list(dict.fromkeys(term for word in words for term in _terms(word) if term))
        self.is_usable = bool(self.terms) and "".join(_WORD.findall(name)) not in _PLACEHOLDERS
        self.may_be_go_itself = component.ecosystem in (None, "Go") and any(
            _GO_ITSELF.fullmatch(word) or _GO_ROOT.fullmatch(re.split("[/:]", word)[0]) for word in words
        )
        """The standard library is linked into every Go program, with no import or manifest to show it."""
        self.is_go_itself = self.may_be_go_itself and bool("/" in name or _GO_ITSELF.fullmatch(name))
        """`net/http` can be nothing else, but `image` or `log` can."""
        self.is_copied_into_go = _IN_GO_STANDARD_LIBRARY.fullmatch(name) is not None
        self._patterns = [re.compile(_pattern(term).encode()) for term in self.terms]
        self._stems = {term.replace("-", "") for term in self.terms}

    def in_data(self, lowered: bytes) -> bool:
        return any(pattern.search(lowered) for pattern in self._patterns)

    def in_text(self, text: str) -> bool:
        return self.in_data(text.lower().encode(errors="replace"))

    def is_stem_of(self, name: str) -> bool:
        return stem(name).replace("-", "") in self._stems

    def resembles(self, other: Component) -> bool:
        """Whether the other may be a fork, a binding or a part: `lodash-es`, `zstd-sys`, `lodash.merge`."""
        name = other.name.lower()
        if name.startswith("@types/"):
            return False
        forms = (name, name.rpartition("/")[2], name.partition(".")[0] if "/" not in name else name)
        return any(term.replace("-", "") in self._stems for form in forms for term in _terms(form))


def _terms(word: str) -> list[str]:
    parts = [
        part for part in re.split("/|(?<!:):(?!:)", word) if part and not re.fullmatch("v?[0-9.]+", part)
    ]
    if len(parts) < 2:
        # A Go module's RPM is named after its import path: golang-github-owner-project.
        is_go_rpm = word.startswith("golang-") and not word.startswith("golang-x-")
        return [stem(word), *([stem(stem(word).rpartition("-")[2])] if is_go_rpm else [])]
    if parts[:2] == ["golang.org", "x"] and len(parts) > 2:
        return [f"x-{stem(parts[2])}", f"golang-{stem(parts[2])}"]
    if ":" in word:
        return [stem(parts[0].rpartition(".")[2]), stem(parts[1])]
    owner, project = parts[1:3] if parts[0] in _FORGES and len(parts) > 2 else parts[:2]
    # `errors` or `core` alone would be found everywhere.
    is_common = _GO_ROOT.fullmatch(stem(project)) or stem(project) in ("core", "api", "utils", "common")
    return ["-".join([*_WORD.findall(owner), stem(project)]) if is_common else stem(project)]


def _pattern(term: str) -> str:
    """`tiny-uri` is also written tiny_uri, Tiny::URI and tinyuri. A short name must start or end a word."""
    first, *rest = term.split("-")
    tail = "".join(f"[-_./: ]{{0,2}}{word}" for word in rest)
    # The look-behind follows the literal, so that the search for the literal stays fast.
    starts = f"(?<![a-z]{first})"
    if len(first) < _MIN_STEM_CHARS:
        return f"{first}(?:{starts}|(?<=lib{first})){tail}" + ("" if rest else "(?![a-z])")
    return f"{first}(?:{starts}|(?![a-z]))" if len(term) <= _MAX_SHORT_CHARS else first + tail
