"""A role by path alone, for callers that do not ask `shipping.roles.Roles` yet."""

import re

from cve_agent.package.shipping.names import Role

__all__ = ["Role", "role_of"]

_TEST = re.compile(
    r"(^|/)(tests?|testsuites?|regress|regression|unittests?|testdata|test-data|testcases|__tests__"
    r"|fuzz|fuzzing|fuzzers?|oss-fuzz)/"
    r"|(^|/)(test_[^/]+\.(py|c|cc|cpp|rb|sh)|[^/]+[-_.](test|tests|unittest)\.(go|py|c|cc|cpp|rb|js|ts|mjs)|[^/]+\.test)$"
    r"|^(test[^/]+|run(test|suite)s?)\.(c|cc|cpp|py|sh)$|^(t/[^/]+\.t|result/.*)$",
    re.IGNORECASE,
)
_CI = re.compile(
    r"(^|/)(\.github|\.gitlab|\.gitlab-ci|\.circleci)/|^\.?ci/"
    r"|(^|/)(\.(gitlab-ci|travis|cirrus|appveyor|azure-pipelines)\.ya?ml|\.gitignore|\.mailmap|\.gitattributes)$"
)
_PROSE = re.compile(
    r"(^|/)(change(s|log)|news|readme|history|release[-_]?notes|authors|thanks|contributors|credits|announce|todo"
    r"|known_bugs)([-_.][\w.-]*)?$"
    r"|(^|/)(docs?|documentation|man|changelog\.d|changelogs?|news\.d|newsfragments|releasenotes)/"
    r"|\.(md|rst|adoc|texi|texinfo|pod|man|mdoc|[1-9])(\.in)?$",
    re.IGNORECASE,
)
# A program is source even if it is called history.c or lies in man/.
_PROGRAM = re.compile(
    r"\.(c|h|cc|cpp|cxx|hh|hpp|py|go|rs|java|js|mjs|cjs|ts|rb|pl|pm|php|sh|lua|tcl|el|vim|y|l|cs|s|S)(\.in)?$"
)
_EXAMPLE = re.compile(r"^(docs?|documentation)/", re.IGNORECASE)
_BARE_NAME = re.compile(r"/(change(s|log)|news|history|todo|announce|thanks|credits|authors)([-_.][\w.-]*)?$")


def role_of(path: str) -> Role:
    if _TEST.search(path):
        return "test"
    if _CI.search(path) or _EXAMPLE.match(path):
        return "documentation"
    # Below the top, a lower-case `history.html` or `news` is as likely a template or a script.
    if _PROSE.search(_BARE_NAME.sub("/x", path)) or path.endswith((".md", ".rst")):
        return "source" if _PROGRAM.search(path) else "documentation"
    return "source"
