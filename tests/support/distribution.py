"""A whole distribution on one loopback server: Jira, Pulp, git, lookaside, forge, feeds and workqueue."""

import base64
import hashlib
import json
import shutil

import yaml

from tests.support.feeds import Feeds
from tests.support.forge import Forge
from tests.support.git import commit, serve_git
from tests.support.jira import Jira, analysis_block
from tests.support.packages import make_package
from tests.support.pulp import UPLOADED, Pulp
from tests.support.sbom import Sbom
from tests.support.server import Reply
from tests.support.source_rpm import source_rpm
from tests.support.workqueue import Workqueue

PARTS = ("glyph", "kern", "hint")


def flawed(part):
    lines = [
        f"int read_{part}(const char *data, int size)",
        "{",
        "    int at = data[0];",
        f"    /* {part} */",
    ]
    return "\n".join([*lines, "    at += 1;", "    at *= 2;", "    return data[at];", "}", ""])


def fixed(part):
    return flawed(part).replace("    return", "    if (at >= size)\n        return -1;\n    return")


def cve_of(key):
    return f"CVE-2099-{10000 + int(key.split('-')[1])}"


class Distribution:
    """Write `config` to a file with `arguments()`, and put `environment` in the process's."""

    def __init__(self, server, folder, *, cloud=True):
        self.server, self.folder = server, folder
        self.jira, self.pulp, self.workqueue = Jira(server, cloud=cloud), Pulp(server), Workqueue(server)
        self.feeds = Feeds(server)
        self.forges, self.rpms = {}, folder / "rpms-repository"
        self._archives = {}
        commit(self.rpms, "Start")
        serve_git(server, r"/distro/rpms\.git", self.rpms)
        self.environment = self.jira.environment | self.workqueue.environment
        self.config = {
            "jira": self.jira.config,
            "pulp": self.pulp.config,
            "packaging": {
                "url": f"{server.url}/distro/rpms.git",
                "lookaside_url": f"{server.url}/lookaside",
                "distgit_lookasides": {},
            },
            "forges": {"hosts": {server.host: "github"}, "public_hosts": False},
            "discovery": {"fedora_url": f"{server.url}/fedora", "cache_minutes": 0},
            "feeds": self.feeds.config,
            "retry": {"first_delay": 0},
        }

    def arguments(self):
        path = self.folder / "config.yaml"
        # A command that was started before may be reading it.
        path.with_suffix(".new").write_text(yaml.safe_dump(self.config))
        path.with_suffix(".new").replace(path)
        return ["--config", str(path)]

    def package(self, name="libquill", files=None, kind="github", **spec):
        """A published package whose upstream has a flaw in each of PARTS. Returns its forge.

        Its build has no header, and is later than every commit and patch that has the default date.
        """
        released = {f"src/{part}.c": flawed(part) for part in PARTS}
        forge = self.forges[name] = Forge(
            self.server, self.folder / f"upstream-{name}", name=f"acme/{name}", kind=kind
        )
        self.config["forges"]["hosts"] = forge.hosts
        # The name makes the archive's checksum, and so its cache entry, this test's own.
        released["ORIGIN"] = str(self.folder)
        forge.commit("Release 1.0", released)
        directory = self.rpms / "rpms" / name
        make_package(directory, released | (files or {}), name=name, **spec)
        archive = directory / f"{name}-1.0.tar.gz"
        self._upload(name, archive.name, archive.read_bytes())
        archive.unlink()
        metadata = {"modification_status": "clean", "upstream_repo": forge.url, "version": "1.0"}
        commit(self.rpms, f"Import {name}", {f"metadata/{name}.json": json.dumps(metadata, indent=2) + "\n"})
        self.pulp.build(f"{name}-1.0-3.hum1")
        self.pulp.sbom(name, Sbom(f"{name}-1.0-3.hum1").add("tiny-uri", "2.1.7").bytes())
        return forge

    def publish_srpm(self, name="libquill", uploaded=UPLOADED):
        """Publishes the real source RPM of the package as it stands, and returns its NVR."""
        directory = self.folder / "to-build" / name
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(self.rpms / "rpms" / name, directory)
        for archive, data in self._archives.items():
            (directory / archive).write_bytes(data)
        nvr, content = source_rpm(directory)
        self.pulp.build(nvr, uploaded, content)
        return nvr

    def fix(self, package="libquill", part="glyph", message=None):
        """Upstream's fix of one part; returns the commit's URL."""
        return self.forges[package].commit(
            message or f"Check the {part} offset", {f"src/{part}.c": fixed(part)}
        )

    def ticket(self, key, *fixes, package="libquill", nvr=None, **analysis):
        """A ticket whose trusted analysis, by default, finds the package affected."""
        block = analysis_block(cve_of(key), nvr or f"{package}-1.0-3.hum1", *fixes, **analysis)
        self.jira.add(
            key, f"{cve_of(key)} {package}: Read past the end of a table [hummingbird-1]", analysis=block
        )

    def backportable(self, key, package="libquill", part="glyph"):
        if package not in self.forges:
            self.package(package)
        self.ticket(key, self.fix(package, part), package=package)

    def merge(self, item, archives=None):
        """Commits a work item's files. `archives` are the new ones that it needs in the lookaside cache."""
        for name, data in (archives or {}).items():
            self._upload(item["package"], name, data)
        files = {
            action["file_path"]: base64.b64decode(action["content"]) if "content" in action else None
            for action in item["file_actions"]
        }
        commit(self.rpms, item["commit_message"], files)

    def _upload(self, package, name, data):
        self._archives[name] = data
        where = f"/lookaside/{package}/{name}/sha512/{hashlib.sha512(data).hexdigest()}/{name}"
        self.server.route("GET", where, Reply(200, data))

    def writes(self, key):
        """How many comments, attachments and work items the ticket has from the agent."""
        return len(self.jira.posted(key)), len(self.jira.uploads(key)), len(self.workqueue.of(key))
