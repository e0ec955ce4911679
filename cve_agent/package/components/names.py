"""How a component may be named in paths and text. It matches too much, as a match only raises doubt."""

import re

from cve_agent.base.component import Component
from cve_agent.package.components.go_library import is_copied_into_go, whole_module

_GO_ROOT = re.compile(
    "archive|bufio|builtin|bytes|cmd|cmp|compress|container|context|crypto|database|debug|embed|encoding"
    "|errors|expvar|flag|fmt|go|hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin"
    "|reflect|regexp|runtime|slices|sort|strconv|strings|structs|sync|syscall|testing|text|time|unicode"
    "|unique|unsafe|weak"
)
_GO_ITSELF = re.compile(
    rf"(go|golang)[0-9.]*|((go|golang)[ -])?(stdlib|standard library)|(github\.com/)?golang/go"
    rf"|({_GO_ROOT.pattern})(/[a-z0-9]+)+"
)
_MAYBE_GO = re.compile(
    rf"((go|golang)[0-9.]*|std|stdlib|toolchain|github\.com/golang/go|(pkg\.)?go\.dev|golang\.org/(pkg|cmd)"
    rf"|{_GO_ROOT.pattern}|asn1|gob|http2?|multipart|pem|template|tls|x509)([/:].*)?"
)
_FORGE = re.compile(r"(git\w*\.[\w.-]+|bitbucket\.org|codeberg\.org)/")
# A distribution is in no package. Code moves between releases, so a missing file or function shows nothing.
_NO_PROJECT = re.compile(
    r"n/?a|none|null|unknown|unspecified|various|multiple|tbd|"
    r"(rhel|red ?hat|fedora|centos|hummingbird|azure.?linux|debian|ubuntu)\b.*|"
    r".*(\(\)|\.(c|cc|cpp|h))|.*/.*\.(py|go|rs|java|rb)"
)
_PREFIX = re.compile(
    r"^(python[0-9.]*|nodejs|node|rust|perl|rubygem|php|ocaml|ghc|golang|go|js|apache|gnu)[-_]"
)
_SUFFIX = re.compile(r"([-_.](v?[0-9][\w.+~-]*|js|es|go|rs|ng|sys|src|min|libs?|devel|static|utils|core))+$")
_BASE64 = re.compile(rb"(?=[^0-9]*[0-9])[a-z0-9+/=\r\n]{40,}")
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
    def __init__(self, typed: str) -> None:
        self.component = Component.parse(typed)
        name = self.component.name.lower()
        words = [word for word in re.split(r"[\s,;()]+", name) if re.search("[a-z]", word)]
        self.terms = list(dict.fromkeys(term for word in words for term in _search_terms(word) if term))
        self.is_address = "://" in typed and not typed.startswith("pkg:")
        is_site = self.is_address and not _FORGE.match(name)
        self.is_usable = bool(self.terms) and not (is_site or _NO_PROJECT.fullmatch(name))
        in_go = self.component.ecosystem in (None, "Go")
        self.is_go_itself = in_go and _GO_ITSELF.fullmatch(name) is not None
        """The standard library is linked into every Go program, with no import or manifest to show it."""
        self.may_be_go_itself = self.is_go_itself or (in_go and any(map(_MAYBE_GO.fullmatch, words)))
        """`net/http` can be nothing else, but `image` or `golang protobuf` can."""
        self.is_copied_into_go = any(map(is_copied_into_go, words))
        self.go_module = next(filter(None, map(whole_module, words)), None)
        """`net` for all of golang.org/x/net, of which the standard library carries a part."""
        self._patterns = [re.compile(_pattern(term).encode()) for term in self.terms]
        self._stems = {term.replace("-", "") for term in self.terms}

    def in_data(self, lowered: bytes) -> bool:
        matches = (found for pattern in self._patterns for found in pattern.finditer(lowered))
        return not all(map(_is_chance, matches))

    def is_imported_in(self, lowered: bytes) -> bool:
        name = re.escape(self.component.name.lower().encode(errors="replace"))
        return re.search(rb'["`]%s["`/]' % name, lowered) is not None

    def in_text(self, text: str) -> bool:
        lowered = text.lower().encode(errors="replace")
        return any(pattern.search(lowered) for pattern in self._patterns)

    def is_stem_of(self, name: str) -> bool:
        return stem(name).replace("-", "") in self._stems

    def may_be_part_of(self, other: Component) -> bool:
        """`quill-server` may be in `quill`."""
        return any(term.startswith(f"{stem(other.name)}-") for term in self.terms)

    def resembles(self, other: Component) -> bool:
        """Whether the other may be a fork, a binding or a part: `lodash-es`, `zstd-sys`, `lodash.merge`."""
        name = other.name.lower()
        if name.startswith("@types/"):
            return False
        forms = (name, name.rpartition("/")[2], name.partition(".")[0] if "/" not in name else name)
        return any(term.replace("-", "") in self._stems for form in forms for term in _terms(form))


def _is_chance(found: re.Match[bytes]) -> bool:
    """Any short name turns up in enough keys and checksums."""
    around = found.string[max(found.start() - 20, 0) : found.end() + 20]
    return len(found[0]) <= _MAX_SHORT_CHARS and _BASE64.fullmatch(around) is not None


def _search_terms(word: str) -> list[str]:
    """With the project that it may be a part or a fork of: `lodash.merge`, `libjpeg-turbo`."""
    whole = re.match(r"[\w-]+(?=\.[\w.-]+$)|lib[a-z0-9]{3,}(?=-)", word)
    return [*_terms(word), *([stem(whole[0])] if whole else [])]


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
    owner, project = parts[1:3] if _FORGE.match(word) and len(parts) > 2 else parts[:2]
    # `errors` or `core` alone would be found everywhere.
    is_common = _GO_ROOT.fullmatch(stem(project)) or stem(project) in ("core", "api", "utils", "common")
    return ["-".join([*_WORD.findall(owner), stem(project)]) if is_common else stem(project)]


def _pattern(term: str) -> str:
    """`tiny-uri` is also written tiny_uri, Tiny::URI and tinyuri. A short name must start or end a word."""
    first, *rest = term.split("-")
    joint = "[-_./: ]{0,2}" if len(first) > 1 else "[-_./:]"
    tail = "".join(joint + word for word in rest)
    # The look-behind follows the literal, so that the search for the literal stays fast.
    starts = f"(?<![a-z]{first})"
    if len(first) < _MIN_STEM_CHARS:
        return f"{first}(?:{starts}|(?<=lib{first})){tail}" + ("" if rest else "(?![a-z])")
    return f"{first}(?:{starts}|(?![a-z]))" if len(term) <= _MAX_SHORT_CHARS else first + tail
