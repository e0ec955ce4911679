"""Reads OpenSSL's build.info."""

import re
from collections.abc import Iterator

from cve_agent.package.shipping.statement import BUILT, INSTALLED, LISTED, Statement

_LINE = re.compile(r"(?m)^[ \t]*+(\$?\w++)(?:\[([^\]\n]*+)\])?(\{[^}\n]*+\})?[ \t]*+=((?:[^\n\\]++|\\\n?)*+)")


def statements(text: str, *, among_tests: bool) -> Iterator[Statement]:
    for line in _LINE.finditer(text):
        keyword, needs = line[1], line[4].replace("\\\n", " ").split()
        if keyword.startswith("$"):
            products = [keyword]
        elif keyword in ("PROGRAMS", "LIBS", "MODULES", "SCRIPTS"):
            # A library that is not installed may be linked from anywhere.
            is_idle = "noinst" in (line[3] or "") and (among_tests or keyword != "LIBS")
            products = [LISTED if is_idle else INSTALLED]
        elif keyword in ("SOURCE", "SHARED_SOURCE", "GENERATE", "DEPEND"):
            products = (line[2] or "").split()
            if not among_tests and any(each.startswith(("$", "../")) for each in products):
                products.append(BUILT)
        else:
            continue
        yield Statement(line.start(), line.end(), products, needs, is_private=True)
