"""Expands shell words: quotes, braces and the variables whose values are known.

In an expanded word, a quoted character that is special in a pattern is set apart as a lone low surrogate
that decoding never produces. `literal` and `pattern` turn such a word back into ordinary text.
"""

import fnmatch
import re
from collections.abc import Mapping

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.shell import READER, piece_end, statements

UNSET = "\udc00"
"""Stands for a variable or substitution whose value is not known."""
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL | re.ASCII)

_SPECIAL = "*?[{},~ \t\n"
_QUOTED = {ord(c): 0xDC00 + ord(c) for c in _SPECIAL}
_AS_TEXT = {quoted: plain for plain, quoted in _QUOTED.items()}
_AS_PATTERN = {q: f"[{chr(c)}]" if chr(c) in "*?[" else chr(c) for q, c in _AS_TEXT.items()}
_INERT = {ord(c): _QUOTED[ord(c)] for c in "{},~"}
_PLAIN = re.compile(r"""[^'"`$\\]+""")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[0-9@*#?$!-])", re.ASCII)
_PARAMETER = re.compile(r"([A-Za-z_]\w*)(.*)", re.ASCII | re.DOTALL)
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MAX_WORDS = 500
_MAX_LENGTH = 20_000
_MAX_TRIMMED = 200


def literal(word: str) -> str:
    return word.translate(_AS_TEXT)


def pattern(word: str) -> str:
    return word.translate(_AS_PATTERN)


def has_wildcard(word: str) -> bool:
    return any(character in word for character in "*?[")


def runs_code(text: str) -> bool:
    """Whether text in which the shell substitutes, such as a here-document, holds a command."""
    plain = re.sub(r"(?s)\\.", "", text)
    return "`" in plain or "$(" in plain


def expand_value(word: str, variables: Mapping[str, str]) -> str:
    """The word as the value of an assignment or a here-string."""
    return literal(_substitute(word, variables, quoted=False))


def expand_word(word: str, variables: Mapping[str, str]) -> list[str]:
    pending, done = [_substitute(word, variables, quoted=False)], []
    if not pending[0]:
        return [""] if "'" in word or '"' in word else []
    while pending:
        text = pending.pop()
        if braces := _BRACES.search(text):
            pending += [text[: braces.start()] + p + text[braces.end() :] for p in braces[1].split(",")[::-1]]
        else:
            done += re.findall(r"[^ \t\n]+", text)
        if len(pending) + len(done) > _MAX_WORDS:
            raise Unsupported("a word expands to too many words")
    if any(text.startswith("~") or ("{" in text and ".." in text) for text in done):
        raise Unsupported("home directories and brace ranges are not modelled")
    return list(dict.fromkeys(done)) if word.count("{") > 1 else done


def _substitute(word: str, variables: Mapping[str, str], *, quoted: bool) -> str:
    pieces, position, length = [], 0, 0
    while position < len(word):
        piece, position = _piece(word, position, variables, quoted)
        pieces.append(piece.translate(_QUOTED) if quoted else piece)
        length += len(piece)
        if length > _MAX_LENGTH:
            raise Unsupported("a word is too long")
    return "".join(pieces)


def _piece(word: str, start: int, variables: Mapping[str, str], quoted: bool) -> tuple[str, int]:
    if plain := _PLAIN.match(word, start):
        return plain[0], plain.end()
    if word[start] == "\\":
        escaped = word[start + 1 : start + 2]
        kept = "\\" if quoted and escaped not in '$`"\\\n' else ""
        return kept + escaped.replace("\n", "").translate(_QUOTED), start + 2
    if variable := _VARIABLE.match(word, start):
        return variables.get(variable[1], UNSET).translate(_INERT), variable.end()
    if quoted and word.startswith(("'", "$'"), start):
        return word[start], start + 1
    end = piece_end(word, start)
    text = word[start:end]
    if text[0] == "'":
        return text[1:-1].translate(_QUOTED), end
    if text[0] == '"':
        return _substitute(text[1:-1], variables, quoted=True), end
    return _substitution(text, variables).translate(_INERT), end


def _substitution(text: str, variables: Mapping[str, str]) -> str:
    if text == "$":
        return text
    if text in ("$(pwd)", "`pwd`"):
        return variables.get("PWD", UNSET)
    if text.startswith(("$(", "`")) and _only_reads(text[1:-1].removeprefix("(")):
        return UNSET
    if runs_code(text) or "=" in text:
        raise Unsupported("it substitutes the output of a command that is not modelled")
    found = _PARAMETER.fullmatch(text[2:-1]) if text.startswith("${") else None
    value = variables.get(found[1], UNSET) if found else UNSET
    if not found or not found[2]:
        return value
    return _modified(value, found[2]) if value.isascii() and "%" not in value else UNSET


def _only_reads(script: str) -> bool:
    def harmless(words: list[str]) -> bool:
        field = words[:1] == ["awk"] and re.fullmatch(r"'\{ *print \$[0-9] *\}'", " ".join(words[1:]))
        temporary = words[:1] == ["mktemp"] and all(re.fullmatch("-[qd]+|--directory", w) for w in words[1:])
        return bool(field or temporary or (words and READER.fullmatch(words[0])))

    return not runs_code(script) and all(
        not statement.compound and harmless(command.words) and all(op == "<" for op, _ in command.redirects)
        for statement in statements(script)
        for command in statement.commands
    )


def _modified(value: str, how: str) -> str:
    if bounds := re.fullmatch(r":(0|[1-9][0-9]{0,3}|)(?::(0|-?[1-9][0-9]{0,3}))?", how):
        rest = value[int(bounds[1] or 0) :]
        return rest[: int(bounds[2])] if bounds[2] else rest
    if how in (",,", "^^"):
        return value.lower() if how == ",," else value.upper()
    if swap := re.fullmatch(r"/(/?)((?:[\w.~^+-]|\\[.~^-])+)(?:/([\w.+-]{0,20}))?", how):
        return value.replace(swap[2].replace("\\", ""), swap[3] or "", -1 if swap[1] else 1)
    trim = re.fullmatch(r"(##?|%%?)([\w.*?+^/-][\w.*?~+^/-]{0,40})", how)
    if not trim or len(value) > _MAX_TRIMMED:
        return UNSET
    sizes = range(len(value) + 1) if len(trim[1]) == 1 else range(len(value), -1, -1)
    for size in sizes:
        cut = size if trim[1][0] == "#" else len(value) - size
        dropped, kept = (value[:cut], value[cut:]) if trim[1][0] == "#" else (value[cut:], value[:cut])
        if fnmatch.fnmatchcase(dropped, trim[2]):
            return kept
    return value
