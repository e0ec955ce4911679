"""How each distribution wants an update written."""

import hashlib
import json
from dataclasses import replace

import pytest

from cve_agent.package.pins import read_pins, repinned
from cve_agent.remedies.update.request import Flaw
from cve_agent.services.packaging.outside import MANIFEST_FOLDER
from tests.support.packages import CVE, FIXED_SOURCE, SOURCE, make_patch
from tests.support.updates import Upgrade, files_of

FLAWS = (Flaw(CVE, fixed_in=("1.0.1",), ticket="HUM-1"),)
PATCHES = {"a.patch": make_patch(SOURCE, FIXED_SOURCE)}


def prepared(upgrade, profile):
    return upgrade.prepare(flaws=FLAWS, build={"profile": profile, "packager": "P <p@example.test>"})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"fedora": {"release": "3", "sha": "a"}}, {"fedora": {"sha": "a"}}),
        ({"release": "3", "sha": "a"}, {"sha": "a"}),
    ],
)
def test_hummingbird(tmp_path, before, after):
    metadata = before | {"modification_status": "clean", "version": "1.0"}
    update = prepared(Upgrade(tmp_path, metadata=metadata).release(), "hummingbird")
    reason = {"modification_status": "modified", "modification_reason": f"HUM-1: Update to 1.0.1 for {CVE}"}
    assert json.loads(files_of(update)["quill.json"]) == after | reason | {"version": "1.0.1"}
    assert files_of(update)["quill.spec"].endswith("%changelog\n") and update.report.new_release == "0.1.hum1"
    assert (
        update.commit_message.startswith("Update quill to 1.0.1\n")
        and "\nUpstream:" not in update.commit_message
    )


def test_fedora(tmp_path):
    upgrade = Upgrade(tmp_path, PATCHES).release(FIXED_SOURCE)
    (upgrade.directory / ".gitignore").write_text("/quill-1.0.tar.gz")
    files = files_of(prepared(upgrade, "fedora"))
    assert files["quill.spec"].endswith(
        f"P <p@example.test> - 1.0.1-1\n- Update to 1.0.1\n- Fix {CVE}\n- Drop a.patch\n"
    )
    assert (
        files["sources"]
        == f"SHA512 (quill-1.0.1.tar.gz) = {hashlib.sha512(upgrade.archive.read_bytes()).hexdigest()}\n"
    )
    assert files[".gitignore"] == "/quill-1.0.tar.gz\n/quill-1.0.1.tar.gz\n"


def test_azure_linux(tmp_path):
    upgrade = Upgrade(tmp_path).release()
    upgrade.edit_spec("Source0:", "#Source0: https://example.test/v%%{version}.tar.gz\nSource0:")
    (upgrade.directory / "sources").unlink()
    old = hashlib.sha256((upgrade.directory / "quill-1.0.tar.gz").read_bytes()).hexdigest()
    pins = f'{{\n "Signatures": {{\n  "quill.conf": "{"0" * 64}",\n  "quill-1.0.tar.gz": "{old}"\n }}\n}}'
    (upgrade.directory / "quill.signatures.json").write_text(pins)

    def registrations(version):
        entries = (("ink", "1.0"), ("quill", "0.9"), ("quill", version))
        others = (
            {"name": n, "version": v, "downloadUrl": f"https://example.test/v{v}.tar.gz"} for n, v in entries
        )
        return json.dumps({"Registrations": [{"component": {"other": each}} for each in others]}, indent=3)

    manifest = f"{MANIFEST_FOLDER}/toolchain_x86_64.txt"
    outside = {"cgmanifest.json": registrations("1.0").encode(), manifest: b"quill-1.0-3.azl3.x86_64.rpm\n"}
    upgrade.checkout = replace(upgrade.checkout, repo_path="SPECS/quill", outside=outside)

    update = prepared(upgrade, "azure-linux")

    files, new = files_of(update), hashlib.sha256(upgrade.archive.read_bytes()).hexdigest()
    assert files["quill.signatures.json"] == pins.replace(old, new).replace("1.0.tar", "1.0.1.tar")
    assert files["cgmanifest.json"] == registrations("1.0.1")
    assert files["toolchain_x86_64.txt"] == "quill-1.0.1-1.azl3.x86_64.rpm\n"
    assert files["quill.spec"].endswith(f" - 1.0.1-1\n- Upgrade to 1.0.1 for {CVE}\n")


def digest(name, algorithm):
    return hashlib.new(algorithm, name.encode()).hexdigest()


def test_sources_keeps_its_other_lines_but_never_mixes_the_two_forms(tmp_path):
    (tmp_path / "sources").write_bytes(f"\ufeff{'0' * 32}  a.tar\r\n\r\n{'1' * 32}  b.tar\r\n".encode())
    lines = (f"SHA512 ({name}) = {digest(name, 'sha512')}\r\n" for name in ("c.tar", "b.tar"))
    assert repinned(tmp_path, {"a.tar": "c.tar"}, digest) == {
        "sources": ("\ufeff" + "\r\n".join(lines)).encode()
    }


@pytest.mark.parametrize("gone", ["a", "b", "c"])
def test_a_signature_can_be_taken_out(tmp_path, gone):
    path = tmp_path / "x.signatures.json"
    path.write_text(json.dumps({"Signatures": dict.fromkeys("abc", "0" * 64)}, indent=2))
    path.write_bytes(repinned(tmp_path, {gone: None}, digest)[path.name])
    assert set(read_pins(tmp_path)) == set("abc") - {gone}
