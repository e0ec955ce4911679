"""A package of the loopback distribution whose upstream has releases to update to."""

from tests.support.distribution import PARTS, flawed
from tests.support.git import commit, git, said
from tests.support.packages import make_patch, tarball
from tests.support.server import Reply

KEYS = ["HUM-1", "HUM-2", "HUM-3"]
OLD_FIX = "CVE-2099-9000.patch"
TABLE = "int table_size(int rows)\n{\n    int size = rows;\n    size *= 4;\n    return size;\n}\n"
SAFE_TABLE = TABLE.replace("    size *= 4;", "    if (rows > 999)\n        return -1;\n    size *= 4;")


class Project:
    """libquill 1.0, which carries one patch, and whose src/hint.c does not take upstream's fix."""

    def __init__(self, distro, remedy):
        self.distro, self.archives = distro, {}
        files = {"src/hint.c": flawed("hint").replace("data[at]", "look_up(at)"), "src/table.c": TABLE}
        patches = {OLD_FIX: make_patch(files, {"src/table.c": SAFE_TABLE})}
        self.forge = distro.package(files=files, patches=patches)
        git(self.forge.path, "tag", "v1.0")
        self.forge.commit("Limit the table", {"src/table.c": SAFE_TABLE})
        self.folder = f"/{distro.folder.name}"
        spec = (distro.rpms / "rpms/libquill/libquill.spec").read_text()
        address = f"  {distro.server.url}{self.folder}/libquill-%{{version}}.tar.gz"
        commit(
            distro.rpms,
            "Name the source",
            {"rpms/libquill/libquill.spec": spec.replace("  libquill-1.0.tar.gz", address)},
        )
        distro.config["remedy"] = remedy

    def release(self, version):
        git(self.forge.path, "tag", f"v{version}")
        files = {
            path: (self.forge.path / path).read_bytes() for path in said(self.forge.path, "ls-files").split()
        }
        data = self.archives[version] = tarball(files, f"libquill-{version}")
        self.distro.server.route("GET", f"{self.folder}/libquill-{version}.tar.gz", Reply(200, data))

    def three_tickets(self, *, state_versions=True):
        """Fixed in 1.0.1, 1.0.2 and 1.0.2. The last one's fix does not fit. Later releases exist too."""
        fixes = []
        for part, version in zip(PARTS, ("1.0.1", None, "1.0.2"), strict=True):
            fixes.append(self.distro.fix(part=part))
            if version:
                self.release(version)
        for version in ("1.0.3", "1.1.0"):
            self.forge.commit(f"Release {version}", {"NEWS": version})
            self.release(version)
        for key, fix, version in zip(KEYS, fixes, ("1.0.1", "1.0.2, 1.1.0", "1.0.2"), strict=True):
            self.distro.ticket(key, fix, **({"fixed_in": version} if state_versions else {}))
        return self
