"""Reads YAML as the JSON that it stands for. Scalars stay text, so that version 1.10 does not become 1.1."""

from collections.abc import Container, Iterator
from typing import Any, TextIO

import yaml

from cve_agent.base.http import MIB
from cve_agent.services.feeds import json_stream
from cve_agent.services.feeds.advisory import Malformed

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_KINDS: dict[type, str] = {
    yaml.MappingStartEvent: "start_map",
    yaml.MappingEndEvent: "end_map",
    yaml.SequenceStartEvent: "start_array",
    yaml.SequenceEndEvent: "end_array",
}
# Aliases of aliases grow a few lines into gigabytes.
_MAX_REPEATED = 100_000


def records(file: TextIO, list_keys: Container[str]) -> Iterator[tuple[str | None, Any]]:
    """As `json_stream.records`."""
    try:
        text = file.read(json_stream.MAX_RECORD_CHARACTERS + 1)
        if len(text) > json_stream.MAX_RECORD_CHARACTERS:
            raise Malformed(f"it is larger than the limit of {json_stream.MAX_RECORD_CHARACTERS // MIB} MiB")
        found = json_stream.assemble(_as_json(_without_aliases(yaml.parse(text, _LOADER))), list_keys)
        # A closing `---` opens an empty document.
        yield from (each for each in found if each != (None, None))
    except UnicodeDecodeError:
        raise Malformed("it is not UTF-8 text; save it as UTF-8") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise Malformed("the YAML is damaged" + (f" at line {mark.line + 1}" if mark else "")) from None


def _without_aliases(events: Iterator[Any]) -> Iterator[Any]:
    seen: list[Any] = []
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, slice] = {}
    repeated = 0
    for event in events:
        start = len(seen)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise Malformed("the YAML is damaged: an alias has no anchor")
            seen += seen[anchored[event.anchor]]
            if (repeated := repeated + len(seen) - start) > _MAX_REPEATED:
                raise Malformed(f"its aliases repeat more than the limit of {_MAX_REPEATED:,} values")
        elif isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
            seen.append(event)
            if isinstance(event, yaml.NodeEvent):
                opened.append((event.anchor, start))
            if not isinstance(event, yaml.CollectionStartEvent):
                anchor, first = opened.pop()
                anchored[anchor] = slice(first, len(seen))
        yield from seen[start:]


def _as_json(events: Iterator[Any]) -> json_stream.Events:
    # For each open collection: None in a list, else the keys so far and whether a key comes next.
    keys: list[set[str] | None] = [None]
    wants_key = False
    for event in events:
        kind = _KINDS.get(type(event), "scalar")
        if wants_key and kind != "end_map":
            known = keys[-1] or set()
            # Either would hide a part of the record.
            if kind != "scalar" or event.value == "<<" or event.value in known:
                raise Malformed(f"the key at line {event.start_mark.line + 1} is repeated, merged or no text")
            known.add(event.value)
            keys[-1], wants_key = known, False
            yield "map_key", event.value
            continue
        if kind == "scalar":
            yield kind, event.value if event.style else _WORDS.get(event.value.lower(), event.value)
        else:
            if kind.startswith("start"):
                keys.append(set() if kind == "start_map" else None)
            else:
                keys.pop()
            yield kind, None
        wants_key = keys[-1] is not None
