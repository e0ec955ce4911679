"""How much a line of code says, and how alike two are."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

from cve_agent.package.syntax.text import words

TOKEN = re.compile(
    rb""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.){0,200}+'|[\w$]+|->|::|&&|\|\||\+\+|--|[-+*/%&|^<>=!:]+=|<<|>>|\S"""
)
_FILLER = re.compile(
    rb"(?:[\W\d]|else|break|continue|return|endif|default|NULL|nil|None|true|false|TRUE|FALSE|pass|fi|done|end|do|try)*+"
)
_NOT_VARIABLE = re.compile(
    rb"\w+_t|if|elif|assert|int|unsigned|long|char|const|struct|sizeof|not|and|or|in|is|goto|raise|throw|new"
)
# Code that has more or fewer of these does something else, and not the same in other words.
STRUCTURE = frozenset(b"; { } && || if else for while return goto break continue and or not !".split())
_ASSIGNMENT = re.compile(
    rb"(?<!\w)(\w++) ?(?:(?:[-+*/%|&^:]|<<|>>)?=(?!=)|\+\+|--)|(?:[(,]&|\+\+|--)(?:[\w.]++->)*+(\w+)"
)
_ALIKE = 0.6


def variables(code: list[bytes]) -> set[bytes]:
    """The variables and fields whose values the code uses, as against the functions and the structs."""
    tokens = [token for key in code[:200] for token in TOKEN.findall(key)]
    return {
        token
        for token, following, next_but_one in zip(
            tokens, [*tokens[1:], b""], [*tokens[2:], b"", b""], strict=False
        )
        if not (following == b"*" and next_but_one in (b")", b"*"))
        if token[:1].isalpha() and not token.isupper() and is_telling(token)
        if following not in (b"(", b"->", b".", b"::") and not _NOT_VARIABLE.fullmatch(token)
    }


def assigned(code: list[bytes]) -> set[bytes]:
    """The variables and fields that the code may write to. `p->size = size` says nothing new of `size`."""
    keys = (key[:400] for key in code if not re.search(rb"[>.](\w++) ?= ?\1;?$", key[:400]))
    return {name for key in keys for names in _ASSIGNMENT.findall(key) for name in names if name}


def shown(code: bytes) -> str:
    """For a message."""
    return code[:120].translate(bytes.maketrans(b"\1\2\3", b"  /")).decode(errors="replace").strip()


def common_length(left: list[bytes], right: list[bytes]) -> int:
    pairs = zip(left, right, strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(left), len(right)))


@lru_cache(maxsize=4096)
def is_telling(key: bytes) -> bool:
    """Whether a line says more than `}` or `return 0;` do."""
    return not _FILLER.fullmatch(key)


@lru_cache(maxsize=4096)
def alike(left: bytes, right: bytes) -> bool:
    """Whether two lines of code are the same or one is an edit of the other."""
    if left == right:
        return True
    if not (is_telling(left) and is_telling(right)) or not any(
        map(is_telling, set(words(left)) & set(words(right)))
    ):
        return False
    ours, theirs = (re.findall(rb"\w+|[^\w\s]", line[:400]) for line in (left, right))
    return SequenceMatcher(None, ours, theirs, autojunk=False).ratio() >= _ALIKE
