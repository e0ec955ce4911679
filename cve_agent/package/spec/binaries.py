"""The Epoch, Version and Release of each binary package of a spec."""

from typing import NamedTuple

from cve_agent.base.versions import compare_rpm
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.unknown import is_known


class Binary(NamedTuple):
    epoch: str = "0"
    version: str = ""
    release: str = ""

    @property
    def is_known(self) -> bool:
        return all(text and is_known(text) for text in self)

    def sorts_above(self, other: "Binary") -> bool:
        orders = (
            compare_rpm(ours, theirs) for ours, theirs in zip(self, other, strict=True) if ours != theirs
        )
        return next(filter(None, orders), 0) > 0


def binaries_of(reader: Reader) -> dict[str, Binary]:
    """The main package comes first."""
    tags = reader.tags
    names = (reader.macros.value("NAME"), *tags.subpackages)
    given = {name: tags.main | tags.own.get(name, {}) for name in names}
    return {
        name: Binary(**{tag: own[tag].text for tag in Binary._fields if tag in own})
        for name, own in given.items()
    }
