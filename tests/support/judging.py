"""An invented Go module with one advisory, and the findings of a package that vendors it."""

import difflib

from cve_agent.decisions.scan.judge import judge
from cve_agent.package.components.inventory import Inventory
from cve_agent.package.source.package import PackageSource
from cve_agent.services.feeds.osv import parse_osv
from tests.support.packages import CVE, edited, make_package
from tests.support.vendoring import NETKIT, PROXY, go_vendor

SHA = "4f1c0d9a7be2435566778899aabbccddeeff0011"
COMMIT = f"https://{NETKIT}/commit/{SHA}"
WIRE = """\
package wire

import "strings"

const limit = 64

// Parse reads a record.
func Parse(text string) string {
	return new(Reader).Parse(text)
}

type Reader struct{}

func (r *Reader) Parse(text string) string {
	return readName(trim(text))
}

func readName(text string) string {
	// The size comes first.
	size := int(text[0])
	return text[1:size]
}

func readBody(text string) string {
	end := int(text[1])
	return text[:end]
}

func trim(text string) string {
	return strings.TrimSpace(text)
}

func Fields(text string) []string {
	return strings.Split(text, ",")
}
"""
CHECK = '\tif size > len(text) {\n\t\treturn ""\n\t}\n'
FIXED_WIRE = edited(WIRE, "\treturn text[1:size]", CHECK + "\treturn text[1:size]")
FILES = {"wire/wire.go": WIRE, "proxy/proxy.go": PROXY}
VENDOR = go_vendor((NETKIT, "1.2.0", FILES))
DIRECTORY = f"vendor/{NETKIT}"
PATH = f"{DIRECTORY}/wire/wire.go"
SYMBOLS = ["Parse", "Reader.Parse", "readName"]


def diff(path, before, after, header=""):
    lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{path}", f"b/{path}")
    return header + "".join(lines)


FIX = diff(PATH, WIRE, FIXED_WIRE)


def entry(module=NETKIT, packages=None, *, introduced="0", fixed="1.3.0", ecosystem="Go", **specific):
    """`packages` gives the symbols by folder."""
    events = [{"introduced": introduced}, *([{"fixed": fixed}] if fixed else [])]
    imports = [
        {"path": f"{module}/{folder}".rstrip("/"), "symbols": symbols}
        for folder, symbols in (packages or {}).items()
    ]
    return {
        "package": {"name": module, "ecosystem": ecosystem},
        "ranges": [{"type": "SEMVER", "events": events}],
        "ecosystem_specific": {"imports": imports, **specific},
    }


def advisory(*entries, name="GO-2026-0001", aliases=(CVE,), fixes=(COMMIT,), **fields):
    affected = entries or [entry(packages={"wire": SYMBOLS})]
    references = [{"type": "FIX", "url": url} for url in fixes]
    return parse_osv(
        {"id": name, "aliases": aliases, "affected": affected, "references": references} | fields
    )


def package(folder, files=VENDOR, *, build="", **spec):
    checkout = make_package(folder / str(len(list(folder.iterdir()))), {"README": "hello\n"} | files, **spec)
    path = checkout.directory / "quill.spec"
    path.write_text(path.read_text().replace("%build\n", f"%build\n{build}"))
    return checkout


def findings(folder, *advisories, fetch=None, **options):
    with PackageSource(package(folder, **options)) as source:
        return judge("quill", Inventory(source), advisories or [advisory()], fetch)


def told(finding):
    return finding.status, finding.basis, " ".join(finding.evidence)
