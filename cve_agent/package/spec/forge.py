"""Fedora's %forgemeta and %gometa families: archive names and directories computed from a URL."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.macros import Macro, Macros
from cve_agent.package.spec.options import Options
from cve_agent.package.spec.unknown import is_known

# Block 0 and the block without a number are the same one under two names.
_SHARED = (
    "forgeurl forgesource forgesetupargs archivename archiveext archiveurl topdir extractdir repo owner "
    "scm tag commit shortcommit branch version date distprefix _forgeversionsuffix "
    "goipath goname gourl gosource"
)
_MAX_URL = 500
_TWO_LEVELS = r"https://[^/]+/(?P<owner>[^/]+)/(?P<repo>[^/#?]+)"


@dataclass(frozen=True)
class _Forge:
    """The templates name other macros of the same block in angle brackets."""

    host: str
    url: str
    archiveurl: str = "<forgeurl>/archive/<ref>/<archivename>.<archiveext>"
    archivename: str = "<repo>-<ref>"
    archiveext: str = "tar.gz"
    topdir: str = "<archivename>"


_PLAIN_ARCHIVE = "<forgeurl>/archive/<ref>.<archiveext>"
_GITHUB = _Forge(r"(?:^|[.-])github[.-]", _TWO_LEVELS, archivename="<repo>-<fileref>")
_GITEA = _Forge(r"^(?:gitea\.com|codeberg\.org)$", _TWO_LEVELS, _PLAIN_ARCHIVE, "<fileref>", topdir="<repo>")
_GOOGLE = _Forge(
    r"^code\.googlesource\.com$",
    r"https://[^#?]*/(?P<repo>[^/#?]+)",
    "<forgeurl>/+archive/<ref>.<archiveext>",
    topdir="",
)
_FORGES = (
    _Forge(
        r"(?:^|[.-])gitlab[.-]",
        r"https://[^#?]*/(?P<repo>[^/#?]+)",
        "<forgeurl>/-/archive/<ref>/<archivename>.<archiveext>",
        archiveext="tar.bz2",
    ),
    _Forge(r"^pagure\.io$", r"https://[^/]+/(?P<repo>[^/#?]+)(?=/?$)"),
    _Forge(r"^pagure\.io$", _TWO_LEVELS + "(?=/?$)", archivename="<owner>-<repo>-<ref>"),
    _Forge(
        r"^bitbucket\.org$",
        _TWO_LEVELS,
        "<forgeurl>/get/<ref>.<archiveext>",
        "<owner>-<repo>-<shortcommit>",
        "tar.bz2",
    ),
    _Forge(r"^git\.sr\.ht$", _TWO_LEVELS, _PLAIN_ARCHIVE, "<repo>-<fileref>", topdir="<repo>-<ref>"),
    _GITHUB,
    _GITEA,
    _GOOGLE,
)


@dataclass(frozen=True)
class _Block:
    macros: Macros
    suffix: str

    @property
    def main(self) -> bool:
        return self.suffix in ("", "0")

    def __getitem__(self, name: str) -> str:
        return self.macros.value(name + self.suffix)

    def default(self, name: str, template: str) -> None:
        """Define the macro unless the spec has."""
        if self.macros.find(name + self.suffix) is None:
            body = re.sub(r"<(\w+)>", lambda found: f"%{{{found[1]}{self.suffix}}}", template)
            self.macros.define(name + self.suffix, body or "%{nil}")

    def share(self) -> None:
        for name in _SHARED.split() if self.main else ():
            for old, new in ((name, name + "0"), (name + "0", name)):
                if self.macros.find(new) is None and self.macros.value(old):
                    self.macros.define(new, f"%{{?{old}}}")


def _blocks(macros: Macros, options: Options, pivot: str) -> list[_Block]:
    if options.has("a") and not options.has("z"):
        _Block(macros, "").share()
        return [_Block(macros, suffix) for suffix in sorted(macros.numbered(pivot), key=int)]
    return [_Block(macros, macros.unknowns.require(options.last("z") or "", "the -z option"))]


def _describe(block: _Block) -> None:
    block.share()
    kind = next((name for name in ("tag", "commit", "branch") if block[name]), "version")
    url = block.macros.unknowns.require(block["forgeurl"], "the forge's URL")[:_MAX_URL]
    if not block.macros.unknowns.require(block[kind], f"the forge's {kind}"):
        raise Unsupported("no version, tag or commit is defined before the forge macro")
    host = "".join(url.split("/")[2:3])
    for forge in _FORGES:
        if re.search(forge.host, host) and (found := re.match(forge.url, url)):
            _name_archive(block, forge, found, kind)
            break
    named = block["archiveurl"].rpartition("/")[2] == f"{block['archivename']}.{block['archiveext']}"
    block.default("forgesource", "<archiveurl>" if named else "<archiveurl>#/<archivename>.<archiveext>")
    flat = not block["topdir"]
    extra = "" if block.main else f"-T -D -{'a' if flat else 'b'} {block.suffix} "
    block.default("forgesetupargs", f"{extra}{'-c ' if flat else ''}-n <extractdir>")
    block.default("extractdir", "<archivename>" if flat else "<topdir>")
    if snapshot := _snapshot(block, kind):
        block.default("distprefix", snapshot)
        block.default("_forgeversionsuffix", snapshot)
    block.share()


def _name_archive(block: _Block, forge: _Forge, url: re.Match[str], kind: str) -> None:
    block.macros.define(f"forgeurl{block.suffix}", url[0])
    ref = in_file = block[kind]
    if kind == "version" and forge in (_GITHUB, _GOOGLE):
        ref = f"v{ref}"
    elif kind != "commit" and forge is not _GITEA and re.match("v[0-9]", ref):
        in_file = ref[1:]
    else:
        in_file = ref.replace("/", "-")
    block.default("ref", ref)
    block.default("fileref", in_file)
    block.default("repo", url["repo"])
    block.default("scm", "git")
    if "<owner>" in forge.archivename:
        block.default("owner", url["owner"])
    if "<shortcommit>" in forge.archivename:
        block.default("shortcommit", block["commit"][:12])
    for name in ("archiveurl", "archivename", "archiveext", "topdir"):
        block.default(name, getattr(forge, name))


def _snapshot(block: _Block, kind: str) -> str:
    """What is added to the version or release of something other than a release."""
    version = block.macros.value("version")
    if block.main and (kind == "version" or (version and block[kind] in (version, f"v{version}"))):
        return ""
    if block.main and kind == "commit" and block["date"]:
        return f".<date><scm>{block['commit'][:7].lower()}"
    if block.main and kind == "tag" and version:
        spellings = (re.sub(r"[\W_]+", ".", text.lower()) for text in (block["tag"], block["repo"], version))
        tag, repo, release = spellings
        if tag.removeprefix(repo).removeprefix(".").removeprefix("v").removeprefix(".") == release:
            return ""
    return block.macros.unknowns.add("the snapshot date that the forge macros take from the archive")


def _forgemeta(macros: Macros, options: Options) -> str:
    for block in _blocks(macros, options, "forgeurl"):
        _describe(block)
    return ""


def _forgeversion(macros: Macros, options: Options) -> str:
    snapshot = "".join(block["_forgeversionsuffix"] for block in _blocks(macros, options, "forgeurl"))
    macros.undefine("distprefix")
    separator = "~" if options.has("p") else "^"
    return macros.expand("%{version}") + (separator + snapshot.removeprefix(".") if snapshot else "")


def _go_name(path: str, *, joined_version: bool) -> str:
    path = re.sub(r"^https?://|\.git/+", "", path[:_MAX_URL].lower() + "/").removeprefix("git.")
    path = re.sub(r"^([^/]+)\.[^./]+/", r"\1/", path)
    words = re.split(r"(?:[_/~-]|(?<!\d)\.|\.(?!\d))+", f"golang-{path}".replace("-for-go", ""))
    name = "-".join(word for word in dict.fromkeys(words) if word not in ("", "go"))
    name = re.sub(r"-v([.\d]+)(?=-|$)", r"-\1", name)
    if joined_version and (found := re.fullmatch(r"(.*)-([.\d]+)", name)):
        return found[1] + ("_" if found[1][-1:].isdigit() else "") + found[2]
    return name


def _gometa(macros: Macros, options: Options) -> str:
    for block in _blocks(macros, options, "goipath"):
        block.share()
        path = macros.unknowns.require(block["goipath"], "the Go import path")
        block.default("gourl", "<forgeurl>" if block["forgeurl"] else "https://<goipath>")
        block.default("forgeurl", "<gourl>")
        _describe(block)
        block.default("gosource", "<forgesource>")
        if path and not block["gocid"]:
            block.default("goname", _go_name(path, joined_version=options.has("L")))
        block.share()
    return ""


def _for_blocks(pivot: str, lines: Callable[[_Block, Options], str]) -> Callable[[Macros, Options], str]:
    def call(macros: Macros, options: Options) -> str:
        if not is_known(" ".join(options.operands)):
            macros.unknowns.require(" ".join(options.operands), "unpacking")
        blocks = _blocks(macros, options, pivot)
        return macros.expand("\n".join(lines(block, options) for block in blocks)) + "\n"

    return call


def _setup(block: _Block, _: Options) -> str:
    return f"%setup {block['forgesetupargs']}"


def _autosetup(block: _Block, options: Options) -> str:
    passed = " ".join(f"-{letter} {value}" for letter, value in options.given if letter in "NSp")
    return f"%autosetup {passed} {block['forgesetupargs']}"


def _goprep(block: _Block, options: Options) -> str:
    lines = []
    if not options.has("e"):
        backend = f"-S {options.last('S')}" if options.has("S") else ""
        lines.append(f"%autosetup -N {backend} {block['forgesetupargs']}")
    top = f'"%{{_builddir}}/{block["extractdir"]}"' if block["extractdir"] else "."
    lines += [f"cd {top}", "__changes _build"]
    if not options.has("k"):
        lines.append("rm -rf vendor")
    if options.has("p"):
        lines.append(f"%autopatch -p {options.last('p')}")
    return "\n".join(lines)


FORGE = {
    "forgemeta": Macro(options="z:isva", native=_forgemeta),
    "forgeversion": Macro(options="pz:a", native=_forgeversion),
    "forgesetup": Macro(options="z:va", native=_for_blocks("forgesetupargs", _setup)),
    "forgeautosetup": Macro(options="z:vNS:p:q", native=_for_blocks("forgesetupargs", _autosetup)),
    "gometa": Macro(options="az:svifL", native=_gometa),
    "goprep": Macro(options="z:ai:kervS:Ap:", native=_for_blocks("goipath", _goprep)),
}
