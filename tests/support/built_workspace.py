"""A workspace with one package and its build, to be matched."""

import json
import shutil

from cve_agent.decisions.build_match import match_build
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.builds.interface import latest
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.packages import edited, make_package
from tests.support.source_rpm import source_rpm

NVR = "quill-1.0-3.hum1"
UPLOADED, LATER = "2026-02-02 08:05", "2026-03-01T00:00:00Z"


def matched(packaging, builds, carriers=(), package="quill", **settings):
    with (
        packaging.checkout(package) as checkout,
        PackageSource(checkout, BuildSettings(**settings)) as source,
    ):
        return match_build(source, latest(builds.builds(package)), builds, packaging, carriers)


class Workspace:
    def __init__(self, root):
        self.root, self.directory = root, root / "rpms/quill"
        self.builds = FolderStore(root, lambda _: None)
        self.package()
        self.list_build()

    def package(self, patch="text", **options):
        shutil.rmtree(self.directory, ignore_errors=True)
        options = {"patches": {"fix.patch": patch}, "preamble": "Source1: quill.conf"} | options
        make_package(self.directory, {"a.c": "int a;\n"}, **options)
        (self.directory / "quill.conf").write_text("safe = yes\n")

    def list_build(self, nvr=NVR, uploaded=UPLOADED):
        (self.root / "builds.yaml").write_text(json.dumps([{"nvr": nvr, "uploaded": uploaded}]))

    def publish(self, **macros):
        nvr, content = source_rpm(self.directory, **macros)
        (self.root / "srpms").mkdir(exist_ok=True)
        (self.root / f"srpms/{nvr}.src.rpm").write_bytes(content)

    def edit(self, name, old, new):
        (self.directory / name).write_text(edited((self.directory / name).read_text(), old, new))

    def match(self, *carriers, **settings):
        return matched(LocalPackaging(self.root, PackagingSettings()), self.builds, carriers, **settings)
