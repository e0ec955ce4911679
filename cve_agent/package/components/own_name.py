"""What a go.mod, Cargo.toml or package.json names itself."""

import posixpath
import re

from cve_agent.base.component import Component
from cve_agent.base.errors import Unsupported

_GO_MODULE = re.compile(rb'(?m)^module\s+"?([^\s"]+)')


def published_by(path: str, data: bytes) -> Component | None:
    if posixpath.basename(path) == "go.mod":
        module = _GO_MODULE.search(data)
        return Component(module[1].decode(errors="replace"), "Go") if module else None
    # Imported here, so that a backport to a package's own code does not load the readers of manifests.
    from cve_agent.package.components.manifests import own_manifest

    try:
        return next((each.component for each in own_manifest(path, data)), None)
    except Unsupported:
        return None
