"""Invented Go modules, crates and npm packages with one flaw each, and packages that vendor them."""

import hashlib
import json
from dataclasses import replace

from tests.support.packages import add_source, edited, make_fix, make_package, tarball

NETKIT = "github.com/acme/netkit"
FRAME = """\
package frame

import "errors"

var ErrShort = errors.New("short frame")

func Payload(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, ErrShort
	}
	size := int(data[0])
	body := data[1:]
	return body[:size], nil
}
"""
GO_CHECK = "\tif size > len(body) {\n\t\treturn nil, ErrShort\n\t}\n"
GO_RETURN = "\treturn body[:size], nil\n"
FIXED_FRAME = edited(FRAME, GO_RETURN, GO_CHECK + GO_RETURN)
PROXY = """\
package proxy

func Forward(target string, hops int) string {
	remaining := hops - 1
	route := target + "/next"
	return route[remaining:]
}
"""
FIXED_PROXY = edited(PROXY, "hops - 1\n", "hops - 1\n\tif remaining < 0 {\n\t\treturn target\n\t}\n")
MODULE = {"go.mod": f"module {NETKIT}\n\ngo 1.19\n", "frame/frame.go": FRAME, "proxy/proxy.go": PROXY}

CRATE_CODE = """\
pub fn fits(len: usize, cap: usize) -> bool {
    let needed = len + 1;
    let available = cap;
    needed <= available + 1
}
"""
FIXED_CRATE_CODE = edited(CRATE_CODE, "available + 1", "available")

SCRIPT = """\
module.exports = function assign(target, key, value) {
  const name = String(key);
  const previous = target[name];
  target[name] = value;
  return previous;
};
"""
SCRIPT_CHECK = "  if (name === '__proto__') {\n    throw new TypeError('unsafe key');\n  }\n"
FIXED_SCRIPT = edited(SCRIPT, "  const previous", SCRIPT_CHECK + "  const previous")


def under(directory, files):
    return {f"{directory}/{path}": content for path, content in files.items()}


def go_vendor(*modules, language="1.19"):
    """Each module is (path, version, files)."""
    files, listing = {}, ""
    for path, version, own in modules:
        packages = sorted({f"{path}/{name}".rpartition("/")[0] for name in own if name.endswith(".go")})
        listing += "\n".join([f"# {path} v{version}", f"## explicit; go {language}", *packages, ""])
        files |= under(f"vendor/{path}", own)
    return files | {"vendor/modules.txt": listing}


def netkit(version="1.2.0", frame=FRAME):
    major = version.partition(".")[0]
    return NETKIT + f"/v{major}" * (major > "1"), version, {"frame/frame.go": frame}


def crate(name="inky", version="0.3.1", code=CRATE_CODE, repository="https://github.com/acme/inky"):
    manifest = f'[package]\nname = "{name}"\nversion = "{version}"\nrepository = "{repository}"\n'
    files = {"Cargo.toml": manifest, "src/lib.rs": code}
    digests = {path: hashlib.sha256(text.encode()).hexdigest() for path, text in files.items()}
    listing = json.dumps({"files": digests, "package": "0" * 64}, separators=(",", ":"))
    return files | {".cargo-checksum.json": listing}


def npm_package(name="tiny-set", version="2.1.0", code=SCRIPT, **fields):
    return {"package.json": json.dumps({"name": name, "version": version, **fields}), "index.js": code}


def vendoring(directory, own, vendor, *, prep="%autosetup -p1 -a1", build="", **options):
    """A package whose Source1 is the vendor archive."""
    checkout = make_package(directory, own, prep=prep, preamble="Source1:        vendor.tar.gz", **options)
    add_source(directory, "vendor.tar.gz", tarball(vendor, top=""))
    spec = directory / f"{checkout.name}.spec"
    spec.write_text(spec.read_text().replace("%build\n", f"%build\n{build}"))
    return checkout


def fix_for(component, before, after):
    return replace(make_fix(before, after), components=(component,))
