"""The expressions of %if and %[...]. An unknown operand matters only if it decides the result."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cve_agent.base.errors import Unsupported
from cve_agent.base.versions import compare_rpm
from cve_agent.package.spec.syntax import closing
from cve_agent.package.spec.unknown import is_known

_MAX_TOKENS = 400
_MAX_NESTING = 16
_MAX_LENGTH = 200
_OPERATOR = re.compile(r"&&|\|\||[=!<>]=|[-+*/()!<>?:]")
_WORD = re.compile(r"%[!?]*(?![{(\[])|[\w\ud800-\udbff]+")
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_LEVELS = (("&&", "||"), tuple(_COMPARISONS), ("+", "-"), ("*", "/"))


@dataclass(frozen=True)
class _Version:
    text: str


@dataclass(frozen=True)
class Undecided:
    text: str
    """The operand that cannot be known."""
    truth: bool | None = None


Value = int | str | _Version | Undecided


def truth(value: Value) -> bool | None:
    return value.truth if isinstance(value, Undecided) else bool(value)


def as_text(value: Value) -> str:
    return value.text if isinstance(value, _Version | Undecided) else str(value)


def calculate(text: str, expand: Callable[[str], str] = str) -> Value:
    """`expand` is applied to the operands that are reached, as %[...] does."""
    parser = _Parser(_tokens(text), expand)
    value = parser.choice(live=True)
    if parser.tokens:
        # An unknown may stand for an operator, or for nothing.
        if not is_known(text):
            return Undecided(text)
        raise Unsupported("the expression is malformed")
    return value


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        found = _OPERATOR.match(text, position)
        end = found.end() if found else _operand_end(text, position)
        if end == position or len(tokens) == _MAX_TOKENS:
            raise Unsupported("the expression is malformed or too long")
        tokens.append(text[position:end])
        position = end
    return tokens[::-1]


def _operand_end(text: str, position: int) -> int:
    quoted = text.startswith(('"', 'v"'), position)
    if quoted:
        position = text.index('"', position) + 1
    while position < len(text):
        if text.startswith(("%{", "%(", "%["), position):
            position = closing(text, position + 1) + 1
        elif quoted:
            position += 1
            if text[position - 1] == '"':
                return position
        elif word := _WORD.match(text, position):
            position = word.end()
        else:
            break
    if quoted:
        raise Unsupported("a string in the expression is never closed")
    return position


class _Parser:
    def __init__(self, tokens: list[str], expand: Callable[[str], str]) -> None:
        self.tokens = tokens
        self._expand = expand
        self._nesting = 0

    def _take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def _expect(self, wanted: str) -> None:
        if not self._take(wanted):
            raise Unsupported(f"the expression lacks a {wanted}")

    def choice(self, live: bool) -> Value:
        self._nesting += 1
        if self._nesting > _MAX_NESTING:
            raise Unsupported(f"the expression is nested over {_MAX_NESTING} deep")
        value = self._binary(0, live)
        if self._take("?"):
            holds = truth(value)
            yes = self.choice(live and self._reached(holds, True))
            self._expect(":")
            no = self.choice(live and self._reached(holds, False))
            value = Undecided(as_text(value)) if holds is None else yes if holds else no
        self._nesting -= 1
        return value

    def _reached(self, holds: bool | None, wanted: bool) -> bool:
        if holds is None and any("%global" in token or "%define" in token for token in self.tokens):
            raise Unsupported("a definition depends on an expression that cannot be known")
        return holds in (wanted, None)

    def _binary(self, level: int, live: bool) -> Value:
        if level == len(_LEVELS):
            return self._unary(live)
        left = self._binary(level + 1, live)
        while sign := self._take(*_LEVELS[level]):
            if level == 0:
                right = self._binary(1, live and self._reached(truth(left), sign == "&&"))
                left = _logical(left, right, settled_by=sign == "||")
            else:
                right = self._binary(level + 1, live)
                left = _apply(sign, left, right) if live else 0
        return left

    def _unary(self, live: bool) -> Value:
        signs = list(iter(lambda: self._take("!", "-"), None))
        value = self._operand(live)
        for sign in reversed(signs):
            if sign == "-":
                value = _apply("-", 0, value)
            else:
                holds = truth(value)
                value = Undecided(as_text(value)) if holds is None else int(not holds)
        return value

    def _operand(self, live: bool) -> Value:
        if self._take("("):
            value = self.choice(live)
            self._expect(")")
            return value
        if not self.tokens or _OPERATOR.match(self.tokens[-1]):
            raise Unsupported("the expression lacks an operand")
        token = self.tokens.pop()
        if not live:
            return 0
        quoted = token.startswith(('"', 'v"'))
        text = self._expand(token[token.index('"') + 1 : -1] if quoted else token)
        if not is_known(text):
            return Undecided(text)
        if quoted:
            return _Version(text) if token[0] == "v" else text
        if text and not _INTEGER.fullmatch(text):
            raise Unsupported("an operand of the expression is neither a number nor a quoted string")
        return int(text or 0)


def _logical(left: Value, right: Value, *, settled_by: bool) -> Value:
    if truth(left) is not None:
        return left if truth(left) == settled_by else right
    return Undecided(as_text(left), settled_by if truth(right) == settled_by else None)


def _apply(sign: str, left: Any, right: Any) -> Value:
    for side in (left, right):
        if isinstance(side, Undecided):
            return Undecided(side.text)
    if type(left) is not type(right):
        raise Unsupported("the expression mixes types")
    if sign in _COMPARISONS:
        if isinstance(left, _Version):
            left, right = _compare(left.text, right.text), 0
        return int(_COMPARISONS[sign](left, right))
    if isinstance(left, str) and sign == "+":
        return str(left + right)
    if not isinstance(left, int) or (sign == "/" and not right):
        raise Unsupported(f"the expression cannot use {sign} on its operands")
    if sign == "/":
        return int(left / right)
    result: int = left * right if sign == "*" else left + right if sign == "+" else left - right
    if abs(result) >= 2**31:
        raise Unsupported("the expression overflows")
    return result


def _compare(left: str, right: str) -> int:
    def parts(text: str) -> tuple[str, ...]:
        if len(text) > _MAX_LENGTH or not text.isascii():
            raise Unsupported("a version in the expression is too long or not ASCII")
        epoch, _, rest = text.rpartition(":")
        return (epoch or "0", *rest.rsplit("-", 1))

    lefts, rights = parts(left), parts(right)
    orders = (compare_rpm(a, b) for a, b in zip(lefts, rights, strict=False))
    return next((order for order in orders if order), len(lefts) - len(rights))
