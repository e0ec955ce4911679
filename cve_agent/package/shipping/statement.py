"""What the readers of all build files make of them: which thing needs which."""

import re
from collections.abc import Iterable
from typing import NamedTuple

INSTALLED = "<installed>"
BUILT = "<built>"
"""Made by default, or used in a way that is not understood, and so taken to ship."""
TESTED = "<tested>"
LISTED = "<listed>"
"""Only distributed, cleaned, or installed as a document."""
INSTALLED_TEST = "<installed test>"
"""Installed if the spec asks for GNOME's installed tests."""
INSTALLED_TESTS = re.compile(r"installed[-_]test", re.IGNORECASE)

UNKNOWN = "\0"
"""Stands for a part of a word that only running the build could tell."""
TOP = "\1"
"""Stands for the project's top directory."""


class Statement(NamedTuple):
    start: int
    end: int
    """Offsets in the file's text."""
    products: list[str]
    """Files, targets, `$variables`, or the constants above."""
    needs: list[str]
    """The same, and patterns. A path is relative to the build file."""
    is_private: bool = False
    """Its products hide those of the same name in other build files."""


def as_needs(words: Iterable[str]) -> list[str]:
    """Without options and words of which nothing is known; an unknown part becomes a pattern."""
    needs = []
    for word in words:
        if word.startswith("-"):
            needs += [f"lib{word[2:]}.{suffix}" for suffix in ("a", "so") if word.startswith("-l")]
        elif UNKNOWN not in word:
            needs.append(word)
        elif word.strip(f"{UNKNOWN}{TOP}/.*"):
            needs.append(re.sub(f"[{UNKNOWN}*]*{UNKNOWN}[{UNKNOWN}*]*", "*", word).replace("*/", "**/"))
    return needs
