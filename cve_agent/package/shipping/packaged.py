"""What the spec itself builds, installs or lists, apart from what the build files do."""

import re
from functools import cached_property

from cve_agent.package.shipping.files import ancestors, is_below, name_of
from cve_agent.package.shipping.names import is_place_for_documents, is_prose, suggestive_directory
from cve_agent.package.shipping.patterns import covers, matches
from cve_agent.package.shipping.shell import Invocation, invocations, is_installed
from cve_agent.package.shipping.statement import INSTALLED_TESTS
from cve_agent.package.spec.scripts import BUILDING, Scripts

_COPIES = re.compile(r"cp|install|rsync|mv|ln|tar|cpio|zip|jar")
_IDLE = re.compile(
    r"rm|rmdir|mkdir|chmod|touch|echo|printf|sed|ls|test|\[+|[ef]?grep|dos2unix|iconv|done|fi|:|%\w+shebang_fix"
)
_NOT_DATA = re.compile(r"%(?:doc|license|exclude|ghost|dir)\b")


class Packaged:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    def names(self, path: str) -> bool:
        """Whether the spec compiles, copies or lists the file or its directory, other than as a document."""
        if any(covers(place, path) for place in self._copied) and not self._is_removed(path):
            return True
        if name_of(path) in self._listed:
            return True
        if is_prose(path):
            return False
        outermost = suggestive_directory(path)
        directories = [each for each in ancestors(path) if outermost and is_below(f"{each}/", outermost)]
        if outermost and name_of(outermost) in self._listed:
            return True
        return any(matches(place, each) for place in self._used for each in (path, *directories))

    def takes_product(self, name: str) -> bool:
        """Whether it installs a program or library that the build files only build."""
        return name in self._products or f"lib{name}" in self._products

    @cached_property
    def has_installed_tests(self) -> bool:
        text = self._scripts.text(*BUILDING, "files")
        return (
            INSTALLED_TESTS.search(
                re.sub(r"(?i)disable-installed.tests|installed.tests=(false|off|disabled)", "", text)
            )
            is not None
        )

    def _is_removed(self, path: str) -> bool:
        """Whether its directory is deleted again from the install root."""
        return name_of(suggestive_directory(path) or path) in self._removed

    @cached_property
    def _calls(self) -> list[Invocation]:
        return invocations(self._scripts)

    @cached_property
    def _removed(self) -> set[str]:
        places = (call.place(each) for call in self._calls if call.program == "rm" for each in call.operands)
        return {name_of(place) for place in places if is_installed(place)}

    @cached_property
    def _copied(self) -> list[str]:
        copies = (
            call
            for call in self._calls
            if call.section == "install"
            and _COPIES.fullmatch(call.program)
            and not is_place_for_documents(" ".join(call.arguments[-1:]))
        )
        places = (
            call.place(each)
            for call in copies
            for each in call.operands[: -1 if call.program != "tar" and "-t" not in call.arguments else None]
        )
        return [place for place in dict.fromkeys(places) if not place.startswith("/") and place != "**"]

    @cached_property
    def _used(self) -> list[str]:
        places = []
        for call in self._calls:
            if _IDLE.fullmatch(call.program) or (
                _COPIES.fullmatch(call.program) and call.section == "install"
            ):
                continue
            words = [
                ".",
                call.command,
                *call.inputs,
                *(re.sub(r"^-[CI]|^[^=]*=", "", each) for each in call.arguments),
            ]
            places += [call.place(word) for word in words if word]
        return [place for place in dict.fromkeys(places) if place.strip("*/")]

    @cached_property
    def _listed(self) -> set[str]:
        """The last components of what %files lists as code or data."""
        lines = (line.text for line in self._scripts.lines("files"))
        entries = (
            line.split()[-1]
            for line in lines
            if line.strip() and not (_NOT_DATA.search(line) or is_place_for_documents(line))
        )
        return {name_of(entry.rstrip("/*")) for entry in entries}

    @cached_property
    def _products(self) -> set[str]:
        makes = (call for call in self._calls if call.section == "install" and "make" in call.program)
        names = {
            *self._listed,
            *map(name_of, self._copied),
            *(goal for call in makes for goal in call.operands),
        }
        return names | {re.sub(r"\.(?:so|a)\b.*", "", name) for name in names}
