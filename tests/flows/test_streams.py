import json

import yaml

from tests.support.distribution import PARTS, fixed, flawed
from tests.support.git import commit, git
from tests.support.packages import make_package, make_patch

RELEASED = {f"src/{part}.c": flawed(part) for part in PARTS}
TICKETS = {
    "HUM-1": ("glyph", "fedora-42"),
    "HUM-2": ("kern", "fedora-42"),
    "HUM-3": ("glyph", "fedora-43"),
    "HUM-4": ("kern", "fedora-43"),
    "HUM-5": ("glyph", "fedora-all"),
    "HUM-6": ("glyph", "fedora-41"),
}


def test_two_streams_of_one_checkout_get_a_branch_each(agent, tmp_path):
    checkout, workspace = tmp_path / "checkout", tmp_path / "workspace"
    make_package(checkout, RELEASED)
    commit(checkout, "Import", {".gitignore": "*.tar.gz\n"})
    git(checkout, "branch", "f42")
    git(checkout, "branch", "-m", "f43")
    make_package(checkout, RELEASED | {"src/glyph.c": fixed("glyph")}, version="2.0", release="1%{?dist}")
    commit(checkout, "Update to 2.0")
    (workspace / "tickets").mkdir(parents=True)
    for key, (part, stream) in TICKETS.items():
        fix = make_patch(RELEASED, RELEASED | {f"src/{part}.c": fixed(part)})
        (workspace / f"{part}.patch").write_bytes(fix)
        subject = {"package": "quill", "cves": f"CVE-2099-100{PARTS.index(part)}", "stream": stream}
        ticket = {"summary": f"The {part} table is read too far", "affected": True, "fixes": f"{part}.patch"}
        (workspace / f"tickets/{key}.yaml").write_text(yaml.safe_dump(ticket | subject))
    config = {
        "packaging": {"path": "../checkout", "lookaside_url": None, "distgit_lookasides": {}},
        "streams": {"fedora-42": None, "fedora-43": None},
        "build": {"packager": "Pat Packager <pat@example.test>"},
        "discovery": {"sources": []},
    }
    (workspace / "config.yaml").write_text(yaml.safe_dump(config))

    def sweep():
        done = agent("sweep", "--workspace", str(workspace), "--group", "--submit-mr")
        assert done.exit_code == 0, done.stderr
        return {item["ticket"]: item for item in json.loads(done.stdout)["tickets"]}

    def shown(*arguments):
        return git(checkout, *arguments).decode().strip()

    first, branches = sweep(), shown("for-each-ref")

    assert [(item["result"]["status"], item["result"]["stream"]) for item in first.values()] == [
        ("needs_change", "fedora-42"),
        ("needs_change", "fedora-42"),
        ("already_fixed", "fedora-43"),
        ("needs_change", "fedora-43"),
        ("needs_human", "fedora-43"),
        ("needs_human", "fedora-41"),
    ]
    assert first["HUM-1"]["branch"] == first["HUM-2"]["branch"] != first["HUM-4"]["branch"]
    for key, base, patches in [("HUM-1", "f42", 2), ("HUM-4", "f43", 1)]:
        branch = first[key]["branch"]
        assert shown("rev-parse", f"{branch}^") == shown("rev-parse", base)
        assert shown("diff", "--name-only", base, branch).count(".patch") == patches
        assert shown("log", "-1", "--format=%an", branch) == "Pat Packager"
    assert shown("status", "--porcelain", "--branch") == "## f43"

    assert not any(item["writes"] for item in sweep().values())
    assert shown("for-each-ref") == branches
