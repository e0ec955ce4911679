"""Sorts a shell command: modelled as steps, bounded as taint, or opaque, which raises Unsupported."""

import re
from collections.abc import Callable

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import files, sed
from cve_agent.package.spec.options import number, parse_options
from cve_agent.package.spec.place import Place
from cve_agent.package.spec.plan import ApplyPatch, Step, Taint
from cve_agent.package.spec.shell import READER
from cve_agent.package.spec.unknown import shown
from cve_agent.package.spec.words import UNSET, literal

_SED_LONG = {
    "in-place": "i",
    "expression": "e",
    "regexp-extended": "r",
    "quiet": "n",
    "null-data": "z",
    "follow-symlinks": "s",
}
_PATCH_LONG = {
    **dict.fromkeys(("no-backup-if-mismatch", "force", "silent", "quiet", "batch", "verbose"), "s"),
    "strip": "p",
    "fuzz": "F",
    "input": "i",
    "directory": "d",
    "reverse": "R",
    "suffix": "z",
    "backup": "b",
}
_GENERATED = (
    *("configure", "*akefile.in", "Makefile.in.in", "*config*.h.in", "*.hin", "*.h-in", "INSTALL"),
    *("aclocal.m4", "libtool.m4", "lt*.m4", "ax_*.m4", "gettext.m4", "pkg.m4", "gtk-doc.m*"),
    *("lt_*.[ch]", "ltdl.[ch]", "*gettext*.[ch]", "autom4te.cache"),
)
_HELPERS = ("config.guess", "config.sub", "config.rpath", "ltmain.sh", "install-sh", "depcomp", "ylwrap")


def program(word: str) -> str:
    return re.sub(r"^(?:/usr)?/bin/", "", literal(word))


def command_steps(place: Place, words: list[str]) -> list[Step]:
    name = program(place.known(words[0]))
    if READER.fullmatch(name) or (name == "signify" and "-V" in words and "-e" not in words):
        return []
    if name not in _COMMANDS:
        raise Unsupported(f"'{shown(name)}' is not a modelled command")
    return _COMMANDS[name](place, words[1:])


def _edited(place: Place, operands: list[str], backup: str | None) -> list[Step]:
    if backup and set(backup) & set("*/"):
        raise Unsupported("its backups may lie elsewhere")
    return place.taint(operands + [operand + backup for operand in operands if backup])


def _sed(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "i::e:rEnszu", _SED_LONG)
    script = "\n".join(options.all("e") or options.operands[:1])
    list(sed.edits(literal(script)))
    operands = options.operands if options.has("e") else options.operands[1:]
    return _edited(place, operands, options.last("i")) if options.has("i") else []


def _perl(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "i::e:pw")
    if not options.has("e"):
        raise Unsupported("it runs a Perl script")
    sed.check_perl(literal(";".join(options.all("e"))))
    return _edited(place, options.operands, options.last("i")) if options.has("i") else []


def _writes(short: str, long: dict[str, str] | None = None) -> Callable[[Place, list[str]], list[Step]]:
    """A command that may change its operands and nothing else."""
    return lambda place, words: place.taint(parse_options(words, short, long).operands)


def _line_ends(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "kqfovn", {"keepdate": "k", "quiet": "q"})
    return place.taint(
        options.operands[1::2] if options.has("n") and not options.has("o") else options.operands
    )


def _touch(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "acmr:d:t:", {"reference": "r", "date": "d", "no-create": "c"})
    return [] if options.has("c") else place.taint(options.operands)


def _iconv(place: Place, words: list[str]) -> list[Step]:
    long = {"from-code": "f", "from": "f", "to-code": "t", "to": "t", "output": "o"}
    return place.taint(parse_options(words, "f:t:o:c", long).all("o"))


def _gpg(place: Place, words: list[str]) -> list[Step]:
    if not {"--verify", "--import", "--dearmor"} & set(words):
        raise Unsupported("it does more than check a signature")
    outputs = [words[i + 1] for i, word in enumerate(words[:-1]) if word in ("-o", "--output")]
    return place.taint(outputs + [word[9:] for word in words if word.startswith("--output=")])


def _compressor(place: Place, words: list[str]) -> list[Step]:
    options = parse_options(words, "dcfkqvn123456789", {"stdout": "c", "decompress": "d"})
    stems = [re.sub(r"\.(?:gz|bz2|xz)$", "", word) + "*" for word in options.operands]
    return [] if options.has("c") else place.taint(stems)


def _autoreconf(place: Place, words: list[str]) -> list[Step]:
    """Like the one in %build, it is taken to write only what the autotools generate."""
    long = {"force": "f", "install": "i", "verbose": "v", "symlink": "s", "include": "I", "warnings": "W"}
    folders = parse_options(words, "fivsI:W:", long).operands or ["."]
    # Its helper scripts may be kept above the folder.
    return [*place.taint(folders, _GENERATED), Taint(*place.at, (".",), _HELPERS)]


def _patch_file(place: Place, word: str | None) -> str:
    file = word and place.source_file(place.known(word))
    if not file:
        raise Unsupported("it applies something other than a file of the package")
    return file


def patch(place: Place, words: list[str], piped: str | None = None) -> list[Step]:
    options = parse_options(words, "p:F:i:d:z:RbsfE", _PATCH_LONG)
    if options.operands:
        raise Unsupported("it names the file to patch")
    level = options.last("p")
    step = ApplyPatch(
        *place.at,
        _patch_file(place, options.last("i") or piped),
        place.path(options.last("d") or "."),
        strip=number(level, "the -p level") if level else None,
        fuzz=number(options.last("F") or "2", "the fuzz"),
        reverse=options.has("R"),
        remove_empty=options.has("E"),
        backup_suffix=place.known(options.last("z") or ".orig") if options.has("b") else None,
    )
    if step.backup_suffix and not re.fullmatch(r"[\w.+-]+", step.backup_suffix):
        raise Unsupported("the backup suffix is not plain text")
    return [step]


def git(place: Place, words: list[str], piped: str | None = None) -> list[Step]:
    action = "".join(words[:1])
    if action in ("add", "commit", "tag") or (
        action == "config" and not re.search("core|apply|am\\.", str(words))
    ):
        return []
    if action not in ("apply", "am"):
        raise Unsupported(f"'git {shown(action)}' is not a modelled command")
    options = parse_options(words[1:], "p:Rqv", {"index": "q", "reject": "q", "verbose": "q", "quiet": "q"})
    return [
        ApplyPatch(
            *place.at,
            _patch_file(place, word),
            place.directory,
            "git_am" if action == "am" else "git_apply",
            number(options.last("p") or "1", "the -p level"),
            reverse=options.has("R"),
        )
        for word in options.operands or [piped or ""]
    ]


def _changes_xml(place: Place, words: list[str]) -> list[Step]:
    if any(UNSET in word or word.startswith(("../", "/builddir")) for word in words):
        raise Unsupported("the file that it edits is not known")
    return place.taint(["."], ("*.xml", "*.xml.*", "*.pom", "*.pom.*"))


_COMMANDS: dict[str, Callable[[Place, list[str]], list[Step]]] = {
    "autoreconf": _autoreconf,
    "rm": files.remove,
    "rmdir": files.remove_directory,
    "mkdir": files.make_directory,
    "cp": files.copy,
    "install": files.install,
    "mv": files.move,
    "ln": files.link,
    "tar": files.tar,
    "unzip": files.unzip,
    "/usr/lib/rpm/rpmuncompress": files.uncompress,
    "patch": patch,
    "git": git,
    "sed": _sed,
    "perl": _perl,
    "touch": _touch,
    "iconv": _iconv,
    "tee": _writes("a", {"append": "a"}),
    "__changes": _writes(""),
    "__changes_xml": _changes_xml,
    **dict.fromkeys(("gpg", "gpg2"), _gpg),
    **dict.fromkeys(("gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz"), _compressor),
    **dict.fromkeys(("dos2unix", "unix2dos", "mac2unix"), _line_ends),
}
