"""The text file that names the tickets of an evaluation."""

import re
from collections.abc import Iterable
from pathlib import Path

from cve_agent.base.errors import InputError
from cve_agent.base.identifiers import ticket_key

MAX_TICKETS = 5000
_MAX_BYTES = 1024 * 1024


def read_ticket_list(path: Path, project: str) -> list[str]:
    keys = []
    for number, line in enumerate(_text(path).splitlines(), start=1):
        words = re.findall(r"""[^\s,;"']+""", line.partition("#")[0])
        try:
            if len(words) > 1 and any(word.isdecimal() for word in words):
                # `HUM 12` and `1,234` must not be read as other tickets.
                raise InputError("a bare number needs a line of its own; a comment starts with #")
            keys += [ticket_key(word, project) for word in words]
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not keys:
        raise InputError(f"{path} names no ticket; write one key per line, like {project}-1234")
    return distinct_keys(keys, project)


def distinct_keys(typed: Iterable[str], project: str) -> list[str]:
    # Jira takes HUM-007 for HUM-7, so it would be scored twice.
    keys = list(dict.fromkeys(re.sub(r"-0+(?=\d)", "-", ticket_key(text, project)) for text in typed))
    if len(keys) > MAX_TICKETS:
        raise InputError(f"an evaluation takes at most {MAX_TICKETS} tickets, and {len(keys)} are named")
    return keys


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 MiB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} holds bytes that are not text; save it as UTF-8") from None
