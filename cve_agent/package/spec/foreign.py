"""What can be said of a spec's shell and Lua without running them."""

import re

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.unknown import is_known

_PATCHING = re.compile(
    r"(?<![a-z_])(?:auto)?patch(?![a-z_])|patchlist|%\{?\w{0,20}(?:setup|prep)\b"
    r"|\bsource[^\n:]{0,40}:|\x01|%include",
    re.IGNORECASE,
)
_NAME = r"([A-Za-z_]\w*)"
_DEFINES = re.compile(
    rf"""rpm\.(?:un)?define\s*\(?\s*(?:string\.format\s*\(\s*)?(?:(?:["']|\[\[){_NAME}(?:[ (]|["']\s*\)))?"""
    rf"""|macros(?:\.{_NAME}|\[["']{_NAME}["']\]|\[[^\]\n]{{0,200}}\])\s*=(?!=)"""
    rf"""|%(?:global|define|undefine)\s+(?:{_NAME}[\s("'])?"""
    r"|rpm\.load|dofile|loadfile|%bcond",
    re.ASCII,
)
_RENDERED_RELEASE = re.compile(
    r"release_number = ([0-9]{1,9}); "
    r'base_release_number = tonumber\(rpm\.expand\("(%\{\?-b\*\}%\{!\?-b:1\})"\)\);'
    r" print\(release_number \+ base_release_number - 1\);"
)
# Strings and long brackets are matched so that dashes within them start no comment.
_LUA_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|(?:--)?\[(={0,20})\[.*?(?:\]\1\]|\Z)|(?P<comment>--[^\n]*)""",
    re.DOTALL,
)
_MAX_IDIOM = 2000


def may_patch(code: str) -> bool:
    return bool(_PATCHING.search(code))


def without_lua_comments(code: str) -> str:
    return _LUA_TOKEN.sub(lambda found: "" if found["comment"] else found[0], code)


def defined_names(code: str) -> list[str]:
    """The macros that the code may define or undefine."""
    names = [found[found.lastindex] if found.lastindex else "" for found in _DEFINES.finditer(code)]
    if not all(names):
        raise Unsupported("Lua or shell code defines macros whose names cannot be known")
    return names


def lua_as_macros(code: str) -> str | None:
    """Macro text that does the same, for the code that rpmautospec writes into a spec."""
    found = _RENDERED_RELEASE.fullmatch(" ".join(code.split()))
    return found and f"%[{found[1]} + {found[2]} - 1]"


def shell_output(script: str) -> str | None:
    """What `%(script)` gives, if it only cuts and rewrites a string in a way that is reimplemented."""
    if len(script) > _MAX_IDIOM or not is_known(script) or not script.isascii():
        return None
    # Imported here because few specs need it.
    from cve_agent.package.spec.idioms import output_of

    try:
        return output_of(script)
    except Unsupported:
        return None
