"""The code of golang.org/x modules that Go's standard library carries, where no manifest or SBOM shows it."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class _Carried(NamedTuple):
    folders: str
    """Of the module, in any release of Go."""
    carriers: str
    """The standard packages that hold them, or import one that does."""
    others: str
    """Folders of the module that no release carries."""


_HTTP = r"expvar|net/(http|rpc)(/\w+)*"
_MODULES = {
    "net": _Carried(
        r"http2?|idna|dns|route|lif|proxy|internal/(socks|httpcommon)",
        r"expvar|net(/\w+)*|crypto/(tls|x509)|log/syslog|mime/multipart",
        r"bpf|dict|html|icmp|ipv[46]|netutil|publicsuffix|trace|webdav|websocket|xsrftoken",
    ),
    "text": _Carried(
        r"secure|transform|unicode",
        _HTTP,
        r"cases|collate|currency|encoding|(internal/)?language|message|search|width",
    ),
    "crypto": _Carried(
        r"chacha20\w*|cryptobyte|curve25519|hkdf|poly1305|sha3|internal",
        rf"{_HTTP}|net/smtp|crypto(/\w+)*",
        r"acme|argon2|bcrypt|blowfish|nacl|ocsp|openpgp|otr|pkcs12|salsa20|scrypt|ssh",
    ),
    "sys": _Carried(r"cpu", rf"{_HTTP}|net/smtp|crypto(/\w+)*", r"execabs|plan9|unix|windows"),
}
_NAME = re.compile(
    rf"(?:golang\.org/x/|x/|github\.com/golang/|go\.googlesource\.com/|golang-(?:org-)?x-)({'|'.join(_MODULES)})"
    r"(?:-devel|/(.*))?"
)
_VENDORED = re.compile(r"(?:.*/)?vendor/(golang\.org/x/.*)/[^/]+\.go")
_FOLDER = re.compile(r"(?!(\+|v[0-9]+|blob|commits?|issues|pull|releases|security|tree)(/|$))[a-z0-9_/-]+")
_IMPORT = re.compile(rb"""(?:^|[\n;(]|\bimport)[ \t]*+([\w.]++[ \t]*+)?["`]([a-z0-9/]++)["`]""")
_HTTP_CONSTANT = re.compile(rb"\bhttp\.(?:Status|Method)[A-Z]\w*+")


def is_copied_into_go(package: str) -> bool:
    found = _NAME.fullmatch(package)
    return bool(found and re.fullmatch(rf"({_MODULES[found[1]].folders})(/.*)?", found[2] or ""))


def spares_go(module: str, paths: Sequence[str]) -> bool:
    """Whether these files of a fix all lie in packages of the module that the standard library lacks."""
    apart = re.compile(rf"(.*vendor/golang\.org/x/{module}/)?({_MODULES[module].others})/.+")
    return bool(paths) and all(map(apart.fullmatch, paths))


def whole_module(name: str) -> str | None:
    """`net` for golang.org/x/net, if the name does not say which of its packages is meant."""
    found = _NAME.fullmatch(name)
    return found[1] if found and not _FOLDER.fullmatch(found[2] or "") else None


def copied_package(path: str) -> str | None:
    """The package of a vendored file, if the standard library has its own copy of that."""
    found = _VENDORED.fullmatch(path)
    return found[1] if found and is_copied_into_go(found[1]) else None


def carrier_used_in(code: bytes, module: str) -> str | None:
    """A standard package through which a Go file can run the module's code."""
    for alias, package in _IMPORT.findall(code):
        if re.fullmatch(_MODULES[module].carriers, name := package.decode()):
            # Much code takes only the names of statuses and methods from net/http, which runs none of it.
            is_plain = name == "net/http" and alias.strip() in (b"", b"import")
            rest, constants = _HTTP_CONSTANT.subn(b"", code)
            if not (is_plain and constants) or re.search(rb"\bhttp\s*\.", rest):
                return str(name)
    return None
