"""`backport` to vendored code, judged by rpmbuild and each language's own toolchain."""

import json
import os
import pwd
import shutil
import subprocess

import pytest

from tests.support.packages import CVE, edited, make_patch, rpmbuild_tree
from tests.support.vendoring import (
    CRATE_CODE,
    FIXED_CRATE_CODE,
    FIXED_FRAME,
    FIXED_SCRIPT,
    FRAME,
    GO_CHECK,
    MODULE,
    NETKIT,
    SCRIPT,
    crate,
    go_vendor,
    netkit,
    npm_package,
    under,
    vendoring,
)

GO = {
    "go.mod": f"module quill\n\ngo 1.19\n\nrequire (\n\t{NETKIT} v1.2.0\n\t{NETKIT}/v2 v2.0.1\n)\n",
    "main.go": f"""\
package main

import (
	one "{NETKIT}/frame"
	two "{NETKIT}/v2/frame"
)

func main() {{
	_, first := one.Payload([]byte{{200, 1}})
	_, second := two.Payload([]byte{{200, 1}})
	if first == nil || second == nil {{
		panic("read past the end")
	}}
}}
""",
}
RUST = {
    "Cargo.toml": '[package]\nname = "quill"\nversion = "1.0.0"\n[dependencies]\ninky = "0.3"\n',
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n[source.here]\ndirectory = "vendor"\n',
    "src/main.rs": "fn main() {\n    assert!(!inky::fits(4, 4));\n}\n",
}
NODE = {
    "main.js": "require('assert').throws(() => require('tiny-set')({}, '__proto__', {}), /unsafe key/);\n"
}
CASES = {
    "go": (GO, go_vendor(netkit(), netkit("2.0.1")), "frame/frame.go", FRAME, FIXED_FRAME, ["run", "."]),
    "cargo": (
        RUST,
        under("vendor/inky", crate()),
        "src/lib.rs",
        CRATE_CODE,
        FIXED_CRATE_CODE,
        ["run", "--offline"],
    ),
    "node": (
        NODE,
        under("node_modules/tiny-set", npm_package()),
        "index.js",
        SCRIPT,
        FIXED_SCRIPT,
        ["main.js"],
    ),
}
PURLS = {"go": f"pkg:golang/{NETKIT}/v2@v2.0.1", "cargo": "pkg:cargo/inky@0.3.1", "node": "pkg:npm/tiny-set"}


def run_built(directory, folder, command):
    for path, data in rpmbuild_tree(directory).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    offline = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-mod=vendor", "GOTELEMETRY": "off"}
    places = {"GOCACHE": str(folder.parent / "go"), "CARGO_HOME": str(folder.parent / "cargo")}
    # Tests have a home of their own, where rustup has no toolchain.
    rustup = {"RUSTUP_HOME": f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"}
    env = rustup | os.environ | offline | places
    return subprocess.run(command, cwd=folder / "quill-1.0", env=env, capture_output=True, text=True)


@pytest.mark.parametrize("program", CASES)
def test_the_patched_component_builds_and_has_lost_its_flaw(cli, tmp_path, program):
    if not (shutil.which(program) and shutil.which("rpmbuild")):
        pytest.skip(f"needs {program} and rpmbuild")
    own, vendor, path, flawed, fixed, arguments = CASES[program]
    directory = tmp_path / "quill"
    vendoring(directory, own, vendor, prep="%autosetup -p1\ntar -xf %{SOURCE1}")
    (tmp_path / "fix.patch").write_bytes(make_patch({path: flawed}, {path: fixed}))
    before = run_built(directory, tmp_path / "before", [program, *arguments])
    assert before.returncode and any(word in before.stderr for word in ("panic", "AssertionError")), (
        before.stderr
    )

    flags = ["--cve", CVE, "--fix", tmp_path / "fix.patch", "--component", PURLS[program], "--write"]
    result = json.loads(cli("backport", directory, *flags).stdout)

    assert result["status"] == "needs_change", result["summary"]
    after = run_built(directory, tmp_path / "after", [program, *arguments])
    assert after.returncode == 0, after.stderr


@pytest.mark.parametrize("typed", ["", "pkg:", "pkg:golang"])
def test_a_component_that_is_no_package_url(cli, tmp_path, typed):
    vendoring(tmp_path / "quill", GO, go_vendor(netkit()))
    (tmp_path / "fix.patch").write_bytes(make_patch(MODULE, {"frame/frame.go": FIXED_FRAME}))
    done = cli(
        "backport", tmp_path / "quill", "--cve", CVE, "--fix", tmp_path / "fix.patch", "--component", typed
    )
    assert (done.exit_code, "is no package URL" in done.stderr) == (2, True)


def test_a_vendored_fix_is_finished_by_hand(cli, tmp_path):
    older = edited(FRAME, "\tbody := data[1:]\n\treturn body[:size], nil", "\treturn data[1 : size+1], nil")
    directory, work = tmp_path / "quill", tmp_path / "work"
    vendor = go_vendor(netkit(frame=older), netkit("2.0.1"))
    vendoring(directory, GO, vendor, prep="%autosetup -p1", build="tar -xf %{SOURCE1}\n")
    (tmp_path / "fix.patch").write_bytes(make_patch(MODULE, {"frame/frame.go": FIXED_FRAME}))
    flags = ["--cve", CVE, "--fix", tmp_path / "fix.patch", "--component", PURLS["go"], "--hand-off", work]
    assert json.loads(cli("backport", directory, *flags).stdout)["status"] == "needs_human"
    assert (work / f"vendor/{NETKIT}/v2/frame/frame.go").read_text() == FIXED_FRAME

    check = GO_CHECK.replace("len(body)", "len(data)-1")
    (work / f"vendor/{NETKIT}/frame/frame.go").write_text(
        edited(older, "\treturn data[", f"{check}\treturn data[")
    )
    (work / f"vendor/{NETKIT}/frame/frame.go.rej").unlink()
    result = json.loads(cli("backport", directory, "--hand-back", work, "--write").stdout)

    assert result["status"] == "needs_change", result["summary"]
    (patch,) = directory.glob("*.patch")
    assert patch.read_text().count("+\tif size > len(") == 2
    assert "%autopatch" in (directory / "quill.spec").read_text()
