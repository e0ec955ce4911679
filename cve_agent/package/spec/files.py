"""The shell commands that copy, move, link, remove and unpack."""

import glob
import posixpath
import re

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.options import Options, number, parse_options
from cve_agent.package.spec.place import Place
from cve_agent.package.spec.plan import Copy, CopyIn, Link, MakeDirectory, Move, Remove, Step, Taint, Unpack
from cve_agent.package.spec.unknown import is_known
from cve_agent.package.spec.words import UNSET, has_wildcard, literal

_LONG = {
    "force": "f",
    "verbose": "v",
    "recursive": "r",
    "archive": "a",
    "preserve": "p",
    "parents": "P",
    "symbolic": "s",
    "target-directory": "t",
}
_TAR_SHORT = "xf:C:S:X:zjJavopmh"
_TAR_LONG = {
    **dict.fromkeys(("gzip", "gunzip", "bzip2", "xz", "zstd", "lzma", "lzip", "auto-compress"), "a"),
    **dict.fromkeys(("verbose", "no-same-owner", "no-same-permissions", "preserve-permissions"), "v"),
    **dict.fromkeys(("strip-components", "strip", "strip-component"), "S"),
    "extract": "x",
    "file": "f",
    "directory": "C",
    "exclude": "X",
}


def remove(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "rRfv", _LONG)
    paths = place.paths(options.operands)
    if any(word.endswith("/") and has_wildcard(word) for word in options.operands):
        # Such a pattern matches directories only, which a step cannot say.
        return place.taint(options.operands)
    return [Remove(*place.at, paths, options.has("rR"), options.has("f"))] if paths else []


def remove_directory(place: Place, words: list[str]) -> list[Step]:
    # It fails the build on a directory that is not empty.
    return [Remove(*place.at, place.paths(parse_options(words, "v").operands), missing_ok=False)]


def make_directory(place: Place, words: list[str]) -> list[Step]:
    operands = parse_options(words, "pvm:", {"parents": "p", "verbose": "v"}).operands
    inside = [word for word in operands if not place.is_apart(word)]
    return [MakeDirectory(*place.at, path) for path in place.paths(inside)]


def _ends(options: Options) -> tuple[list[str], str]:
    """The sources, and the destination with a final slash if it is certainly a directory."""
    directory = options.last("t")
    sources = options.operands if directory else options.operands[:-1]
    if not sources:
        raise Unsupported("it lacks a source or a destination")
    destination = directory or options.operands[-1]
    if directory or len(sources) > 1 or posixpath.basename(destination) in (".", ".."):
        destination = destination.rstrip("/") + "/"
    return sources, destination


def _written(place: Place, sources: list[str], destination: str) -> list[Step]:
    """Taint what a copy or link of unknown content creates."""
    if not destination.endswith("/"):
        return place.taint([destination])
    return place.taint([destination + posixpath.basename(source.rstrip("/")) for source in sources])


def _copy(place: Place, options: Options, *, recursive: bool) -> list[Step]:
    sources, destination = _ends(options)
    steps: list[Step] = []
    for target in place.paths([destination]):
        for source in sources:
            if file := place.source_file(source):
                steps.append(CopyIn(*place.at, file, target))
            elif place.is_outside(source) or not is_known(source) or options.has("LnuT"):
                steps += _written(place, [source], destination)
            else:
                content = "/." if posixpath.basename(source.rstrip("/")) == "." else ""
                steps.append(Copy(*place.at, (place.path(source) + content,), target, recursive))
    return steps


def copy(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "rRafvpdLnut:", _LONG)
    if options.has("P"):
        raise Unsupported("cp --parents is not modelled")
    return _copy(place, options, recursive=options.has("rRa"))


def install(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "cdDpvm:t:", {"mode": "m", "verbose": "v", "target-directory": "t"})
    if options.has("d"):
        return make_directory(place, options.operands)
    parents = make_directory(place, [posixpath.dirname(_ends(options)[1]) or "."]) if options.has("D") else []
    return parents + _copy(place, options, recursive=False)


def move(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "fvTt:", _LONG)
    sources, destination = _ends(options)
    replaced = [Remove(*place.at, (place.path(destination),))] if options.has("T") else []
    return [*replaced, Move(*place.at, tuple(map(place.path, sources)), place.path(destination))]


def link(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "sfvnrTt:", _LONG)
    if len(options.operands) == 1 and not options.has("t"):
        options.operands.append(".")
    sources, destination = _ends(options)
    if options.has("s") and place.is_apart(destination):
        # A later command that goes through the link names a path outside, and is opaque.
        return []
    target, path = literal(sources[0]), place.path(destination)
    home = destination if destination.endswith("/") else posixpath.dirname(destination)
    reach = posixpath.normpath(posixpath.join(place.path(home or "."), target))
    plain = is_known(target) and UNSET not in target and not has_wildcard(sources[0]) and target.isprintable()
    simple = len(sources) == 1 and options.has("s") and not options.has("nrT")
    if plain and simple and not reach.startswith(("/", "..")):
        return [Link(*place.at, target, path)]
    return _aliased(place, options)


def _aliased(place: Place, options: Options) -> list[Step]:
    """Taint both ends of a link that is not modelled, since a write to one shows in the other."""
    sources, destination = _ends(options)
    targets = [source for source in sources if not place.is_outside(source) and not source.startswith("%")]
    if options.has("s") and not options.has("r"):
        homes = [destination] if destination.endswith("/") else [posixpath.dirname(destination), destination]
        targets = [posixpath.normpath(posixpath.join(home, target)) for home in homes for target in targets]
    return place.taint(targets) + _written(place, sources, destination)


def as_rpm_unpacks(step: Unpack) -> list[Step]:
    """Beside a gem's directory rpm writes a gemspec, which only Ruby can make."""
    if not step.file.endswith(".gem"):
        return [step]
    gemspec = posixpath.normpath(posixpath.join(step.directory, glob.escape(f"{step.file}spec")))
    return [step, Taint(step.line, step.text, (gemspec,))]


def _unpack(
    place: Place, archive: str | None, directory: str, strip: int = 0, *, by_rpm: bool = False
) -> list[Step]:
    if not archive:
        raise Unsupported("the archive that it unpacks is not known")
    file = place.source_file(place.known(archive))
    # An archive from inside the tree is not opened, nor is the outer tar of a gem.
    if not file or (file.endswith(".gem") and not by_rpm):
        return place.taint([directory])
    return as_rpm_unpacks(Unpack(*place.at, file, place.path(directory), strip))


def uncompress(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "xv")
    if not options.has("x") or len(options.operands) != 1:
        raise Unsupported("it does more than extract an archive")
    return _unpack(place, options.operands[0], ".", by_rpm=True)


def tar(place: Place, words: list[str], piped: str | None = None) -> list[Step]:
    if words and re.fullmatch("[A-Za-z]+", words[0]):
        # In the old style, the letters come first and their values follow in order.
        rest = iter(words[1:])
        words = [w for c in words[0] for w in ((f"-{c}", next(rest, "")) if c in "fC" else (f"-{c}",))] + [
            *rest
        ]
    if any(re.match(r"-[A-Za-z]*[SX]", word) for word in words):
        raise Unsupported("the options -S and -X are not modelled")
    options = parse_options(words, _TAR_SHORT, _TAR_LONG)
    if not options.has("x") or len(options.all("C")) > 1:
        raise Unsupported("it does more than extract an archive")
    archive = piped if options.last("f") in (None, "-") else options.last("f")
    directory, strip = options.last("C") or ".", number(options.last("S") or "0", "--strip-components")
    if options.operands and not strip and not options.has("C"):
        return place.taint(options.operands)
    if options.operands or options.has("X"):
        return place.taint([directory])
    return _unpack(place, archive, directory, strip)


def unzip(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "qod:")
    archive, directory = next(iter(options.operands), None), options.last("d") or "."
    if options.operands[1:]:
        return place.taint([directory])
    return [MakeDirectory(*place.at, place.path(directory)), *_unpack(place, archive, directory)]
