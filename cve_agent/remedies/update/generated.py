"""Archives that a packager makes, such as vendored modules: how each is made, and when one is outdated."""

import re
from collections.abc import Collection

from cve_agent.base.errors import Unsupported
from cve_agent.base.logs import printable
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.lines import SpecLines
from cve_agent.package.spec.plan import Declared, Spec, Unpack
from cve_agent.remedies.update.contents import Contents

_VENDORED = re.compile(
    r"(?i)vendor|node[-_]?modules|cargo|crates|(?<![a-z])(?:deps|modules|nm-(?:prod|dev))(?![a-z])"
)
_SCRIPT = re.compile(r"(?i)(?:gen|make|create|vendor|bundle|tarball|repack).*\.(?:sh|py)$")
_RECIPE = re.compile(r"(?i)\b(?:tar|vendor|npm|yarn|git|wget|curl)\b|\.sh\b")
_GO_VENDOR_TOOLS = "go-vendor-tools.toml"
_COMMANDS = {
    "go.mod": "go mod vendor",
    "Cargo.lock": "cargo vendor",
    "package-lock.json": "npm ci --ignore-scripts",
    "yarn.lock": "yarn install --frozen-lockfile --ignore-scripts",
}
_GO_MODULE = re.compile(rb"(?m)^# (\S+) (v\S+)")
_GO_REQUIREMENT = re.compile(rb"(?m)^(?:require)?[ \t]+(\S+) (v\S+)[ \t]*(?://.*)?\r?$")
_MAX_RECIPE = 600


def how_to_make(source: PackageSource, spec: Spec, declared: Declared) -> str | None:
    """None unless the package shows that the file is generated."""
    directory, text = source.checkout.directory, SpecLines(spec)
    is_vendored = declared != spec.builds[0].main_source and bool(_VENDORED.search(declared.file))
    scripts = sorted(path.name for path in directory.iterdir() if _SCRIPT.search(path.name))
    comment = [text.lines[number - 1].lstrip("# \t") for number in text.comment_above(declared.line)]
    if is_vendored and (directory / _GO_VENDOR_TOOLS).is_file():
        how = f"make it with `go_vendor_archive create --config {_GO_VENDOR_TOOLS} {source.spec_name}`"
    elif any(map(_RECIPE.search, comment)):
        recipe = " ".join(" ".join(comment).replace("%%", "%").split())[:_MAX_RECIPE]
        how = f"make it as the comment above spec line {declared.line} says (`{recipe}`)"
    elif scripts:
        how = f"make it with the package's {' or '.join(scripts[:3])}"
    elif is_vendored:
        commands = [f"`{command}`" for lock, command in _COMMANDS.items() if source.file(lock)]
        how = f"run {' and '.join(commands) or 'the vendoring tool'} in the new source, and pack the result"
    else:
        return None
    return printable(f"it is generated: {how}")


def check_vendored(
    source: PackageSource,
    updated: PackageSource,
    renewed: Collection[str],
    old: Contents | None,
    new: Contents,
) -> None:
    """Raises Unsupported if the vendored code is not what the new release asks for."""
    build = updated.spec.builds[0]
    unpacked = {step.file for step in build.steps if isinstance(step, Unpack)}
    locks = [lock for lock in _COMMANDS if new.read(lock) and not (old and old.read(lock) == new.read(lock))]
    required = dict(_GO_REQUIREMENT.findall(new.read("go.mod")))
    for each in build.sources:
        if each == build.main_source or not _VENDORED.search(each.file):
            continue
        if each.file not in renewed:
            problem = f"the new release changes {locks[0]}" if locks and "://" not in each.location else None
        else:
            problem = _other_module(updated, each.file, required) if each.file in unpacked else None
        if problem:
            how = how_to_make(source, updated.spec, each)
            raise Unsupported(f"{each.file} is not for {build.version}, as {problem}; {how}")


def _other_module(updated: PackageSource, archive: str, required: dict[bytes, bytes]) -> str | None:
    listings = (
        each for each in updated.files.members(archive) if each.path.strip("./") == "vendor/modules.txt"
    )
    for module, version in (found for each in listings for found in _GO_MODULE.findall(each.read())):
        if required.get(module, version) != version:
            said = b"it has %s %s, and go.mod asks for %s" % (module, version, required[module])
            return printable(said.decode(errors="replace"))
    return None
