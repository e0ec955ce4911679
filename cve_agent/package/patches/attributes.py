"""The `.gitattributes` files by which git converts a file before and after it applies a patch."""

import re
from collections.abc import Iterable, Mapping

# A `filter` does nothing unless git's configuration defines it, and rpm's repository defines none.
_ALWAYS = re.compile(rb"\s(?:eol=crlf|ident|working-tree-encoding)\b")
_LINE_ENDS = re.compile(rb"\s(?:text|crlf|eol)\b")


def attribute_paths(paths: Iterable[str]) -> list[str]:
    """Where git looks for the attributes of these files."""
    folders = {
        "".join(f"{name}/" for name in path.split("/")[:depth])
        for path in paths
        for depth in range(path.count("/") + 1)
    }
    return [f"{folder}.gitattributes" for folder in sorted(folders)]


def may_convert(attributes: Mapping[str, bytes], texts: Iterable[bytes]) -> bool:
    """False only if the attributes change nothing in these texts. The patterns are left to git."""
    rules = b"\n".join(attributes.values())
    return bool(_ALWAYS.search(rules) or (_LINE_ENDS.search(rules) and any(b"\r" in text for text in texts)))
