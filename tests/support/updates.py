"""An invented package with a later release, and upstream's repository between the two."""

import shutil
from dataclasses import replace
from pathlib import Path

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.update.prepare import prepare_update
from cve_agent.remedies.update.request import UpdateRequest
from cve_agent.remedies.upstream.clone import Clone
from cve_agent.settings import Settings
from tests.support.git import commit, git
from tests.support.packages import SOURCE, make_package, rpmbuild_tree, tarball

OLD = SOURCE | {"NEWS": "1.0\n"}


class Upgrade:
    """quill 1.0 with these patches. Upstream goes on from `files` with `commit`, until `release`."""

    def __init__(self, folder, patches=None, files=OLD, **spec):
        self.folder, self.upstream, self.files = folder, folder / "upstream", dict(files)
        self.checkout = make_package(folder / "rpms/quill", files, patches=patches, **spec)
        self.directory, self.spec = self.checkout.directory, self.checkout.directory / "quill.spec"
        self.archive = None
        commit(self.upstream, "Release 1.0", files)
        git(self.upstream, "tag", "v1.0")

    def commit(self, message, files):
        self.files = {path: content for path, content in (self.files | files).items() if content is not None}
        return commit(self.upstream, message, files)

    def release(self, files=None, version="1.0.1"):
        self.commit(f"Release {version}", {"NEWS": f"{version}\n"} | (files or {}))
        git(self.upstream, "tag", "-a", "-m", version, f"v{version}")
        self.version, self.archive = version, self.folder / f"quill-{version}.tar.gz"
        self.archive.write_bytes(tarball(self.files, f"quill-{version}"))
        return self

    def prepare(self, *, history=False, build=None, **request):
        request = {"version": self.version, "archives": (self.archive,)} | request
        settings = Settings(build=build or {})
        with PackageSource(self.checkout, settings.build, settings.source) as source:
            repository = Clone(self.upstream) if history else None
            return replace(
                prepare_update(source, UpdateRequest(**request, repository=repository)), open_patches=()
            )

    def edit_spec(self, old, new):
        text = self.spec.read_text()
        assert old in text, old
        self.spec.write_text(text.replace(old, new))

    def prepped(self, update):
        """The source that rpmbuild makes of the changed package, by the paths below its top."""
        assert update.file_actions, update.summary
        copy = shutil.copytree(self.directory, self.folder / "changed")
        for action in (each for each in update.file_actions if each.file_path.startswith("rpms/")):
            place = copy / Path(action.file_path).name
            place.unlink() if action.action == "delete" else place.write_bytes(action.data)
        for name, path in update.uploads.items():
            shutil.copy(path, copy / name)
        tree = rpmbuild_tree(copy)
        assert tree is not None, "%prep fails"
        return {path.partition("/")[2]: data.decode() for path, data in tree.items()}


def fates(update):
    return {patch.name: patch.fate for patch in update.report.patches}


def files_of(update):
    """By base name; None for a deleted one."""
    return {
        Path(each.file_path).name: None if each.action == "delete" else each.data.decode()
        for each in update.file_actions
    }
