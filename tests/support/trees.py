"""A source tree in a dict, and the spec that builds it."""

from cve_agent.package.shipping.roles import Roles
from cve_agent.package.spec.scripts import scripts_of
from tests.support.packages import as_bytes
from tests.support.specs import evaluated, spec_text


class Tree:
    def __init__(self, files):
        self.files = {path: as_bytes(content) for path, content in files.items()}

    def exists(self, path):
        return path in self.files

    def read(self, path):
        return self.files.get(path)

    def paths(self):
        return list(self.files)

    def may_hold(self, path, *words):
        return any(word in self.read(path) for word in words)

    def named(self, name):
        return [path for path in self.files if path.rpartition("/")[2] == name]


def scripts(sections="%build\n", tags="", **keywords):
    """`sections` takes the place of the spec's empty %build and %files."""
    return scripts_of(evaluated(spec_text(tags, **keywords).replace("%build\n\n%files\n", f"{sections}\n")))


def roles(files, sections="%build\n"):
    return Roles(Tree(files), scripts(sections))
