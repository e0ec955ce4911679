"""What a name suggests. That makes a file a candidate; only the build can show that it does not ship."""

import re
from typing import Literal

from cve_agent.package.shipping.files import ancestors, name_of

Role = Literal["source", "test", "documentation"]

_TEST_DIRECTORY = re.compile(
    r"(?:[\w.]+[-_])?(?:tests?|testing|test[-_]?suites?|fuzz|fuzzing|fuzzers?)|tests?[-_][\w-]+|regress(?:ions?)?"
    r"|unittests?|testdata|testdir|testcases|__tests__|__mocks__|__snapshots__|spec|x?t|results?",
    re.IGNORECASE,
)
_TEST_FILE = re.compile(
    r"(?:(?:test|tst-|check_|fuzz|run_?(?:test|suite)).*|.+[-_.](?:tests?|unittest|spec|fuzz|fuzzer)|conftest)"
    r"\.(?:c|h|cc|cpp|cxx|go|py|rb|rs|sh|pl|[cm]?[jt]sx?)|.+\.test",
    re.IGNORECASE,
)
_DOCUMENT_DIRECTORY = re.compile(
    r"docs?|documentation|man|changelog\.d|changelogs?|news\.d|newsfragments|releasenotes", re.IGNORECASE
)
_CI = re.compile(
    r"(^|/)(\.github|\.gitlab|\.gitlab-ci|\.circleci)/|^\.?ci/"
    r"|(^|/)(\.(gitlab-ci|travis|cirrus|appveyor|azure-pipelines)\.ya?ml|\.gitignore|\.mailmap|\.gitattributes)$"
    r"|^(noxfile\.py|tox\.ini|uv\.lock|\.(pre-commit-config|rubocop\w*|golangci)\.ya?ml)$"
)
_NOTES = re.compile(
    r"(change(s|log)|news|readme|history|release[-_]?notes|authors|thanks|contributors|credits|announce|todo"
    r"|known_bugs)([-_.][\w.-]*)?",
    re.IGNORECASE,
)
_GUIDES = re.compile(r"(BUGS|CONTRIBUTING|FAQ|HACKING|INSTALL|PROTOCOL|SECURITY|UPGRADING)(\.\w+)?")
_MARKUP = re.compile(
    r"\.(md|rst|adoc|rdoc|texi|texinfo|pod|man|mdoc|dox|[1-9]|(?<=[a-z]\.)[1-9]\.xml)(\.in)?$", re.IGNORECASE
)
_PROGRAM = re.compile(
    r"\.(c|h|cc|cpp|cxx|hh|hpp|inc|py|pyx|go|rs|java|kt|[cm]?[jt]sx?|rb|pl|pm|php|sh|lua|tcl|el|vim|y|l|cs|s|S)"
    r"(\.in)?$"
)
_TEST_WORD = re.compile(r"test|check|fuzz|regress|bench", re.IGNORECASE)
_DOCUMENT_PLACE = re.compile(
    r"(?:docs?|man\d?|info|html|pdf|licenses?|examples?)_?(?:dir|path)|/(?:doc|man|info|licenses|gtk-doc)(?![\w.-])",
    re.IGNORECASE,
)


def suggested_role(path: str) -> Role:
    """A guess from the path alone. Where the tree is at hand, ask `Roles`."""
    directory = suggestive_directory(path)
    if _TEST_FILE.fullmatch(name_of(path)) or any(map(_TEST_DIRECTORY.fullmatch, path.split("/")[:-1])):
        return "test"
    return "documentation" if directory or _CI.search(path) or is_prose(path) else "source"


def suggestive_directory(path: str) -> str | None:
    """The outermost directory around it that is named for tests or documents."""
    for directory in reversed(list(ancestors(path))):
        name = name_of(directory)
        if _TEST_DIRECTORY.fullmatch(name) or _DOCUMENT_DIRECTORY.fullmatch(name):
            return directory
    return None


def is_prose(path: str) -> bool:
    """Text for people, and the settings of CI and git."""
    name = name_of(path)
    if _CI.search(path):
        return not (path.startswith("ci/") and is_program(path) and not path.endswith(".sh"))
    if is_program(path):
        return False
    # Below the top, a lower-case `history.html` or `news` is as likely a template or a script.
    is_note = _NOTES.fullmatch(name) and (name == path or not name.islower())
    return bool(is_note or _GUIDES.fullmatch(path) or _MARKUP.search(name))


def is_program(path: str) -> bool:
    return _PROGRAM.search(path) is not None


def suggests_tests(name: str) -> bool:
    """For a target, variable or command of a build file."""
    return _TEST_WORD.search(name) is not None


def is_place_for_documents(text: str) -> bool:
    """Whether it names a directory into which manuals and licences are installed."""
    return _DOCUMENT_PLACE.search(text) is not None
