"""Reads meson.build. Every branch of a condition counts."""

import re
from collections.abc import Iterator

from cve_agent.package.shipping.names import is_place_for_documents, suggests_tests
from cve_agent.package.shipping.statement import (
    BUILT,
    INSTALLED,
    INSTALLED_TEST,
    INSTALLED_TESTS,
    LISTED,
    TESTED,
    Statement,
)

_STRING = r"'''.*?'''|'(?:[^'\\\n]|\\.)*+'"
_BOUNDARY = re.compile(rf"{_STRING}|#[^\n]*|\\\n|[\[\](){{}}\n]", re.DOTALL)
_TOKEN = re.compile(rf"({_STRING})|#[^\n]*|(?<![.\w])([A-Za-z_]\w*+)(?!\s*[(:])", re.DOTALL)
_HEAD = re.compile(r"\s*(?:(\w+)\s*(\+?)=(?!=)|foreach\s+([\w ,]+):)?\s*([\w.]+\()?")
_IDLE = re.compile(
    r"\s*(?:#|$|(?:if|elif|else|endif|endforeach|continue|break|message|warning|error|summary)\b)"
)
_INSTALLS = re.compile(r"\binstall'?\s*:\s*+(?!false)|\binstall_(?:data|headers|subdir|sources)\s*\(")
_TARGET = re.compile(r"\b(?:executable|\w*library|both_libraries|\w+_module)\s*\(")
_SUFFIX = re.compile(r"[*./]*|\.\w+")
_INCLUDES = re.compile(r"\binclude_directories\s*\([^()]*\)")


def statements(text: str, *, among_tests: bool) -> Iterator[Statement]:
    """`among_tests`: the file lies in a directory named for tests or documents."""
    for start, end in _spans(text):
        written = _INCLUDES.sub("", text[start:end])
        if _IDLE.match(written):
            continue
        head = _HEAD.match(written)
        assert head
        # `'tests' / 'a.c'` is one path.
        tokens = _TOKEN.findall(re.sub(r"'\s*/\s*'", "/", written[head.end() :]))
        strings = [re.sub(r"@\w+@", "*", string.strip("'")) for string, _ in tokens if string]
        needs = [re.sub("/$", "/*", each) for each in strings if not _SUFFIX.fullmatch(each)] + [
            f"${name}" for _, name in tokens if name
        ]
        products = [f"${name.strip()}" for name in (head[1] or head[3] or "").split(",") if name]
        call = (head[4] or "").removesuffix("(")
        if call == "install_subdir":
            needs += [f"{each}/**" for each in strings[:1]]
        if call == "subdir":
            needs = []
        if _TARGET.search(written) and strings and not _SUFFIX.fullmatch(strings[0]):
            products.append(strings[0])
        yield Statement(
            start, end, products + _fate(written, call, products, among_tests), needs, not head[2]
        )


def _fate(written: str, call: str, products: list[str], among_tests: bool) -> list[str]:
    if _INSTALLS.search(written):
        if not _TARGET.search(written) and is_place_for_documents(
            re.sub(r"'\s*[/,]\s*'|\)\s*[/,]\s*'", "/", written)
        ):
            return [LISTED]
        return [INSTALLED_TEST if INSTALLED_TESTS.search(written) else INSTALLED]
    if call in ("test", "benchmark"):
        return [TESTED]
    if call in ("install_man", "subdir", "run_target"):
        return [LISTED]
    if among_tests or any(map(suggests_tests, products)):
        return [] if products else [LISTED]
    return [BUILT] if "library" in call or not products else []


def _spans(text: str) -> Iterator[tuple[int, int]]:
    start = depth = 0
    for found in _BOUNDARY.finditer(text):
        if found[0] in ("(", "[", "{"):
            depth += 1
        elif found[0] in (")", "]", "}"):
            depth = max(0, depth - 1)
        elif found[0] == "\n" and not depth:
            yield start, found.start()
            start = found.end()
    yield start, len(text)
