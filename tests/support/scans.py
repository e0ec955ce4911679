"""Invented Go programs with a vendored module, advisories about it, and scanners' reports of it."""

import json

from tests.support.packages import make_package, make_patch

MODULE, CVE = "example.org/quillpen/glyph", "CVE-2099-20001"
PURL = f"pkg:golang/{MODULE}@v1.4.0"
FLAWED = """\
package glyph

// Read returns the glyph at the given offset.
func Read(table []byte, offset int) byte {
\tfound := table[offset]
\treturn found
}
"""
FIXED = FLAWED.replace("\tfound :=", "\tif offset >= len(table) {\n\t\treturn 0\n\t}\n\tfound :=")


def go_files(module=MODULE, version="1.4.0"):
    return {
        "go.mod": f"module example.org/program\n\ngo 1.22\n\nrequire {module} v{version}\n",
        "main.go": f'package main\n\nimport "{module}"\n\nfunc main() {{ glyph.Read(nil, 0) }}\n',
        "vendor/modules.txt": f"# {module} v{version}\n## explicit; go 1.20\n{module}\n",
        f"vendor/{module}/glyph.go": FLAWED,
    }


def go_package(directory, module=MODULE, version="1.4.0", *, is_patched=False, files=None, **more):
    path = f"vendor/{module}/glyph.go"
    patches = {f"{CVE}.patch": make_patch({path: FLAWED}, {path: FIXED})} if is_patched else None
    files = go_files(module, version) | (files or {})
    make_package(directory, files, **{"name": directory.name, "patches": patches} | more)
    return directory


def advisory(own_id="GO-2099-0001", cve=CVE, module=MODULE, fixed="1.4.2", fix=None, **more):
    affected = {
        "package": {"name": module, "ecosystem": "Go"},
        "ranges": [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": fixed}]}],
        "ecosystem_specific": {"imports": [{"path": module, "symbols": ["Read"]}]},
    }
    return {
        "id": own_id,
        "modified": "2026-03-04T10:00:00Z",
        "aliases": [cve] if cve else [],
        "summary": "Read past the glyph table",
        "affected": [affected],
        "references": [{"type": "FIX", "url": fix}] if fix else [],
    } | more


def write_json(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))
    return path


def grype_match(cve=CVE, module=MODULE, version="1.4.0", path="/go.mod", **artifact):
    found = {"name": module, "version": f"v{version}", "type": "go-module", "locations": [{"path": path}]}
    return {
        "vulnerability": {"id": f"GHSA-{cve[-4:]}-aaaa-bbbb"},
        "relatedVulnerabilities": [{"id": cve}],
        "artifact": found | {"purl": f"pkg:golang/{module.lower()}@v{version}"} | artifact,
    }


def grype(*matches, **more):
    return {
        "matches": list(matches or [grype_match()]),
        "source": {"type": "directory", "target": "."},
    } | more


def trivy():
    found = {"VulnerabilityID": CVE, "PkgName": MODULE, "InstalledVersion": "v1.4.0"}
    results = [{"Target": "go.mod", "Class": "lang-pkgs", "Type": "gomod", "Vulnerabilities": [found]}]
    results.append({"Target": "Dockerfile", "Class": "config"})
    return {"SchemaVersion": 2, "ArtifactName": ".", "ArtifactType": "filesystem", "Results": results}


def osv_scanner(record):
    found = {"package": {"name": MODULE, "version": "1.4.0", "ecosystem": "Go"}, "vulnerabilities": [record]}
    return {"results": [{"source": {"path": "/src/go.mod", "type": "lockfile"}, "packages": [found]}]}


class Scanner:
    """Runs `scan` on `root`, a workspace, with its own advisories and cache."""

    def __init__(self, cli, root, monkeypatch):
        self.cli, self.root = cli, root
        self.advisories = write_json(root / "advisories/one.json", advisory()).parent
        (root / "tickets").mkdir()
        for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME"):
            monkeypatch.setenv(name, str(root / f".{name}"))

    def package(self, name="stylus", *arguments, **more):
        return go_package(self.root / "rpms" / name, *arguments, **more)

    def configure(self, **sections):
        """Nothing is left at a public address."""
        unset = {"packaging": {"lookaside_url": None, "distgit_lookasides": {}}, "retry": {"attempts": 1}}
        write_json(self.root / "config.yaml", unset | {"discovery": {"sources": []}} | sections)

    def __call__(self, *flags, folder=None, local=True, offline=True, reports=(), exit_code=0):
        """The report, which gains `log`."""
        paths = [write_json(self.root / f"report{number}.json", each) for number, each in enumerate(reports)]
        flags += (f"--advisories={self.advisories}",) * local + ("--offline",) * offline
        flags += tuple(f"--report={path}" for path in paths)
        done = self.cli("scan", folder or self.root, "--workspace", self.root, *flags)
        assert done.exit_code == exit_code, done.stderr
        return json.loads(done.stdout or "{}") | {"log": done.stderr}


def statuses(report):
    return [(each["package"], each["cve"], each["status"]) for each in report["findings"]]


def omissions(report):
    return [(each["package"], each["kind"]) for each in report["not_checked"]]
