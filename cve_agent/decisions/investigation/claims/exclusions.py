"""Build options and removals that leave the flawed feature out of the package."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath

from cve_agent.decisions.investigation.claims.flaw import Flaw, words
from cve_agent.decisions.investigation.ledger import Claim, Support
from cve_agent.package.roles import role_of

_NAME = r"([A-Za-z0-9][\w.+-]{0,99})"
_END = r"""(?=[\s"'\\}]|$)"""
_KCONFIG_OFF = re.compile(rf"# (CONFIG_\w{{1,99}}) is not set{_END}")
_OFF = re.compile(
    rf"--(?:disable|without)-{_NAME}{_END}"
    rf"|--(?:enable|with)-{_NAME}=no{_END}"
    rf"|-D ?{_NAME}(?::BOOL)?=(?i:off|false|disabled|no|0){_END}"
    rf"|^(CONFIG_\w{{1,99}})=n{_END}"
    rf"|^%bcond_with\s+{_NAME}{_END}"
    rf"|^%bcond\s+{_NAME}\s+0{_END}"
)
_ON = re.compile(
    rf"--(?:enable|with)-{_NAME}(?!=no\b)(?![\w.+-])"
    rf"|-D ?{_NAME}(?::BOOL)?=(?!(?i:off|false|disabled|no|0){_END})"
    rf"|\b(CONFIG_\w{{1,99}})=[ym]"
    rf"|%bcond_without\s+{_NAME}"
    rf"|%bcond\s+{_NAME}\s+(?!0{_END})\S"
    rf"|%(?:global|define)\s+_?with_{_NAME}"
)
_CONFIGURES = re.compile(
    r"(?m)^[^#\n]{0,200}?(?:%\{?(?:\w+_)?(?:configure|cmake|meson)(?![\w-])"
    r"|\./[Cc]onfigure\s|\bmeson setup\b)"
)
_FILLER = words("config enable with use build have feature support module plugin c cc cpp h py js go rs")
# Turning one of these off removes no flawed code, or switches something on (`-DNO_X=OFF`).
_NO_FEATURE = words(
    "static shared debug test tests testing check doc docs man example examples rpath silent werror "
    "security system bundled internal external no not disable without src lib include bin vendor "
    "buildroot usr share data file files memory heap stack buffer error errors"
)
_SECTION = re.compile(
    r"%(package|prep|conf|build|install|check|clean|files|changelog|description|generate_buildrequires"
    r"|(?:pre|post)(?:un)?(?:trans)?)\b"
)


def exclusions(
    text: str, *, is_spec: bool, flaw: Flaw, every_file: Iterable[str], source_paths: Callable[[], list[str]]
) -> list[Support]:
    """The settings in `text` that turn off something the flaw names, and that no file turns on."""
    settled = _with_bconds_settled(text) if is_spec else text
    lines = list(_certain_lines(settled) if is_spec else map(str.strip, text.splitlines()))
    # Some packages are built twice, and the full build need not name what it leaves on.
    builds = len(_CONFIGURES.findall(settled)) if is_spec else 1
    found = []
    for line in lines:
        for passage, name in _settings(line):
            feature = _feature(name, flaw)
            if not feature or not feature <= flaw.words or feature & (_NO_FEATURE | flaw.negated_words):
                continue
            if line.split()[0] == "rm":
                # Removing one copy is no help while the source holds another.
                holds = not any(leaves_out([feature], path) for path in source_paths())
            elif passage.startswith("%bcond"):
                holds = bool(re.search(rf"%\{{[!?]*with(?:out)?[ _]{re.escape(name)}\b", text))
            else:
                holds = sum(passage in each for each in lines) >= builds
            found += [Support(Claim.BUILT_WITHOUT, passage, feature=feature)] if holds else []
    others = (settled if other == text else other for other in every_file) if found else ()
    enabled = {_feature(_name(match), flaw) for other in others for match in _ON.finditer(other)}
    return [support for support in found if support.feature not in enabled]


def _with_bconds_settled(spec: str) -> str:
    """The spec without what only a bcond that is certainly off would bring in."""
    declared = (_OFF.match(line) for line in _certain_lines(spec) if line.startswith("%bcond"))
    names = "|".join(re.escape(_name(match)) for match in declared if match)
    if not names:
        return spec
    spec = re.sub(rf"%\{{\?with_(?:{names}):[^{{}}]*\}}", "", spec)
    spec = re.sub(rf"%\{{!\?with_(?:{names}):([^{{}}]*)\}}", r"\1", spec)
    kept = []
    # For each open %if: whether its present branch is taken, or None if that is not known.
    branches: list[bool | None] = []
    for line in spec.splitlines(keepends=True):
        if re.match(r"\s*%if", line):
            test = re.fullmatch(rf"\s*%if\s+%\{{with(out)?\s+(?:{names})\}}\s*", line)
            branches.append(bool(test[1]) if test else None)
            if test:
                continue
        elif branches and branches[-1] is not None and (word := re.match(r"\s*%(elif|else|endif)", line)):
            if word[1] == "elif":
                return spec
            branches[-1:] = [not branches[-1]] if word[1] == "else" else []
            continue
        elif re.match(r"\s*%endif", line):
            branches[-1:] = []
        kept += [] if False in branches else [line]
    return "".join(kept)


def leaves_out(features: Iterable[frozenset[str]], path: str) -> bool:
    """Whether one of the features is named by the file's path, as `awk` is by editors/awk.c."""
    return any(feature <= words(path) for feature in features)


def _feature(name: str, flaw: Flaw) -> frozenset[str]:
    return words(name) - _FILLER - flaw.package_words


def _name(match: re.Match[str]) -> str:
    return next(group for group in match.groups() if group)


def _settings(line: str) -> Iterator[tuple[str, str]]:
    if unset := _KCONFIG_OFF.match(line):
        yield unset[0], unset[1]
    line = line.partition("#")[0]
    for match in _OFF.finditer(line):
        yield match[0], _name(match)
    command, *arguments = line.split() or [""]
    if command == "rm":
        for path in arguments:
            if not path.startswith("-") and role_of(f"{path}/") == "source" and not re.search(r"[%$*]", path):
                yield path, PurePosixPath(path).name


def _certain_lines(spec: str) -> Iterator[str]:
    """Leaves out what may not take effect: conditional lines, comments, prose and the test suite."""
    depth, section = 0, "package"
    for line in map(str.strip, spec.splitlines()):
        if re.match(r"(%if\w*|if|case)\s", line):
            depth += not re.search(r"\b(fi|esac)$", line)
        elif re.match(r"(%endif|fi|esac)\b", line):
            depth = max(0, depth - 1)
        elif heading := _SECTION.match(line):
            section = heading[1]
        elif not (depth or re.search(r"^(#|%dnl)|%\{[!?]{1,2}\w+:|%\[|&&|\|\|", line)):
            # A removal counts only before the build.
            deciding = ("prep",) if line.startswith("rm ") else ("package", "prep", "conf", "build")
            yield from [line] if section in deciding else []
