"""Command-line options, as GNU getopt reads them, for macros and for the shell commands of %prep."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.unknown import shown


@dataclass
class Options:
    given: list[tuple[str, str]] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)

    def has(self, letters: str) -> bool:
        return any(letter in letters for letter, _ in self.given)

    def all(self, letter: str) -> list[str]:
        return [value for given, value in self.given if given == letter]

    def last(self, letter: str) -> str | None:
        return next(reversed(self.all(letter)), None)


def parse_options(words: Sequence[str], short: str, long: Mapping[str, str] | None = None) -> Options:
    """In `short`, `x:` takes a value and `x::` may have one attached. `long` maps names to such letters."""
    options = Options()
    rest = iter(words)
    for word in rest:
        if word == "--":
            options.operands += rest
        elif word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            if not long or name not in long:
                raise Unsupported(f"the option {shown(word)} is not modelled")
            letter = long[name]
            needed = not equals and f"{letter}:" in short and f"{letter}::" not in short
            options.given.append((letter, _value(rest, word) if needed else value))
        elif word.startswith("-") and word != "-":
            options.given += _cluster(word, short, rest)
        else:
            options.operands.append(word)
    return options


def _cluster(word: str, short: str, rest: Iterator[str]) -> Iterator[tuple[str, str]]:
    for after, letter in enumerate(word[1:], 2):
        if letter == ":" or letter not in short:
            raise Unsupported(f"the option -{shown(letter)} is not modelled")
        if f"{letter}:" in short:
            yield letter, word[after:] or ("" if f"{letter}::" in short else _value(rest, word))
            return
        yield letter, ""


def _value(rest: Iterator[str], word: str) -> str:
    value = next(rest, None)
    if value is None:
        raise Unsupported(f"the option {shown(word)} lacks its value")
    return value


def number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 11):
        raise Unsupported(f"{what} is not a number")
    return int(text)
