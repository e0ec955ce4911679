"""Reads the YAML files that people write: configuration, tickets and build lists."""

from pathlib import Path
from typing import Any

import yaml

from cve_agent.base.errors import InputError

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 32
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class _Loader(yaml.BaseLoader):
    """Keeps scalars as text, so `1.10` and `no` stay as typed; the schema gives them their type."""

    depth = 0
    keeps_empty = False

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event: Any = self.peek_event()  # type: ignore[no-untyped-call]
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(
                problem="aliases (*name) are not supported", problem_mark=event.start_mark
            )
        if self.depth >= MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested over {MAX_DEPTH} deep", problem_mark=event.start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[str, Any] = {}
        seen = set()
        for key_node, value in node.value:
            key = str(self.construct_scalar(key_node))
            if key in seen:
                raise yaml.MarkedYAMLError(problem="a key is given twice", problem_mark=key_node.start_mark)
            seen.add(key)
            if not (isinstance(value, yaml.ScalarNode) and value.style is None and value.value in _NULLS):
                mapping[key] = self.construct_object(value, deep=True)
            elif self.keeps_empty:
                mapping[key] = None
        return mapping


class _KeepingLoader(_Loader):
    keeps_empty = True


def read_yaml(path: Path, *, keep_empty: bool = False) -> Any:
    """The file's data, by default without keys that have no value. Messages never quote the file's text."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
        return yaml.load(path.read_bytes(), _KeepingLoader if keep_empty else _Loader)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; put text that holds a colon in quotes" if "mapping values" in str(error.problem) else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} holds bytes that are not text; save it as UTF-8") from None
