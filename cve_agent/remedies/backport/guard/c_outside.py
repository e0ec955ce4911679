"""Names from outside the project: which standard header one needs, and whether one is a library's."""

import re
from functools import cached_property

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.text import has_word, words
from cve_agent.remedies.backport.guard.c_chunks import MAX_CHUNKS, declares, is_c, is_header
from cve_agent.remedies.backport.guard.c_platform import is_build_file
from cve_agent.remedies.backport.guard.c_project import Project, includes_in
from cve_agent.remedies.backport.guard.c_standard import headers_of, standard_headers
from cve_agent.remedies.backport.guard.c_upstream import Upstream

# No library's header does without these.
_BASIC = (b"stddef.h", b"stdarg.h", b"sys/types.h")
_GENERATED = re.compile(rb"conf|version|export|features|^stdnoreturn|^iso646")
_ASKS_FOR_EXTENSIONS = (b"_GNU_SOURCE", b"AC_USE_SYSTEM_EXTENSIONS", b"AC_GNU_SOURCE", b"gl_EARLY")
_PREFIX = re.compile(rb"_*[A-Za-z0-9]+_|[a-z]{2,}(?=[A-Z])|[A-Z]+[a-z]*(?=[A-Z])")
_TYPE_WORD = rb"(u?(int|char|short|long)|s?size|bool(ean)?|(const)?pointer|float|double|offset)(\d*|ptr)"
_FAMILY = 2


class Outside:
    def __init__(self, project: Project, path: str) -> None:
        self._project, self._path, self._view = project, path, project.view(path)

    @cached_property
    def upstream(self) -> Upstream | None:
        file = self._project.patched.upstream_file(self._path)
        return Upstream(self._project, self._path, file) if file else None

    @cached_property
    def libraries(self) -> set[bytes]:
        """The headers that it includes from neither the tree, the build nor the standard library."""
        return {
            include.name
            for path, include in self._view.outside
            if _is_library(include.name) and self._view.is_compiled(path, include)
        }

    @cached_property
    def _only_upstream(self) -> set[bytes] | None:
        """The outside headers that upstream's file sees and this one does not; None if that is unknown."""
        if not (self.upstream and self.upstream.is_complete):
            return None
        return self.upstream.outside - {include.name for _, include in self._view.outside}

    def includes_header_of(self, name: bytes) -> bool:
        headers = headers_of(name)
        return any(
            include.name in headers and self._view.is_compiled(path, include)
            for path, include in self._view.includes()
        )

    def needs_header(self, name: bytes) -> bool:
        """For a standard name whose header no file in sight includes."""
        headers = headers_of(name)
        if self._uses_sibling(name):
            return False
        # Only a part of a larger file, which has the includes.
        if not any(self._view.includes()) and self._is_included():
            return False
        if not (self.libraries or self._project.unit(self._path).language == "cpp" or is_header(self._path)):
            return True
        # What a library's header brings in is not known, so upstream's includes decide.
        if (more := self._only_upstream) is not None:
            return not more.isdisjoint(headers) or bool(self._lacked_libraries(name))
        return not (self.libraries and headers[0] in _BASIC)

    def _is_included(self) -> bool:
        name = self._path.rpartition("/")[2].encode(errors="surrogateescape")
        return self._project.patched.anywhere(name, is_c)

    def _uses_sibling(self, name: bytes) -> bool:
        """Whether the file's old code has a name that comes only with headers that declare this one too."""
        unit, headers = self._project.unit(self._path), set(headers_of(name))
        old = self._project.patched.before.read(self._path) or b""
        for word in dict.fromkeys(re.findall(rb"(?:std::)?[A-Za-z_]\w*", old)):
            own = headers_of(word)
            is_sibling = own and (headers.issuperset(own) or own == headers_of(name))
            if is_sibling and (
                word == name or not word.islower() or re.search(rb"[_:]", word) or word + b"(" in old
            ):
                last = word.removeprefix(b"std::")
                rows = (
                    row for row in self._project.patched.old_rows(self._path, last) if self._is_use(row, word)
                )
                if any(not conditionals_of(unit.text).excluding(row) for row in rows) and not any(
                    self._project.defines(other, last) for other in self._view.with_word(last)
                ):
                    return True
        return False

    def _is_use(self, row: int, word: bytes) -> bool:
        unit = self._project.unit(self._path)
        chunk, line = unit.chunk_at(row), unit.line(row)
        if not has_word(line, word) or line.lstrip().startswith(b"#") or line.rstrip().endswith(b"\\"):
            return False
        nodes = (node for node in chunk.named(word.removeprefix(b"std::")) if chunk.row(node) == row)
        is_type = word.endswith(b"_t") or word in (b"NULL", b"bool", b"true", b"false")
        return is_type or any(
            node.type != "field_identifier" and not declares(node) and not chunk.local(node) for node in nodes
        )

    def has_extensions(self) -> bool:
        """g++ always asks for GNU's, and so may a library's header."""
        patched = self._project.patched
        return (
            self._project.unit(self._path).language == "cpp"
            or any(self._view.with_word(b"_GNU_SOURCE"))
            or any(patched.anywhere(word, is_build_file) for word in _ASKS_FOR_EXTENSIONS)
            or any(patched.rows(path, b"_GNU_SOURCE") for path in patched.added)
            or b"Python.h" in self.libraries
        )

    def _lacked_libraries(self, name: bytes) -> set[bytes]:
        """Those that only upstream's file sees, if they are named for the name or it includes them itself."""
        more = set(filter(_is_library, self._only_upstream or ()))
        parts = name.lower().split(b"_")
        named = {header for header in more if header.lower().rpartition(b"/")[2].removesuffix(b".h") in parts}
        if named or not more or not self.upstream or self._family(name)[0] >= _FAMILY:
            return named
        return more & {include.name for include in includes_in(self.upstream.files[self._path])}

    def lacked_library(self, name: bytes, users: list[str]) -> bytes | None:
        """A header that upstream's file has, as do all files that use some name, and this one lacks."""
        more = self._lacked_libraries(name)
        for user in users[:3] if more else ():
            more &= {include.name for _, include in self._project.view(user).outside}
        return min(more, default=None)

    def is_from_library(self, name: bytes, *, is_local: bool = False) -> bool:
        """For a name that the release does not declare."""
        if not self.libraries or self._lacked_libraries(name):
            return False
        upstream = self.upstream
        if upstream and has_word(upstream.files[self._path], name):
            for path, unit in upstream.units_with(name):
                if any(chunk.declarations(name) for chunk in unit.chunks_with(name)):
                    return False
                if path != self._path and not self._project.unit(path).rows(name):
                    return False
            if upstream.is_complete:
                # A macro or the build may make names of the project's own family.
                foreign, own = self._family(name)
                return is_local or own <= foreign
        if is_local:
            return False
        foreign, own = self._family(name)
        return own * 3 <= foreign and (foreign >= _FAMILY or self.is_named_for_header(name))

    def _family(self, name: bytes) -> tuple[int, int]:
        """How many other names with its prefix are in sight that no file declares, and that headers do."""
        if not (prefix := _PREFIX.match(name)):
            return 0, 0
        family: dict[bytes, None] = {}
        for path, data in self._view.files():
            if prefix[0] in data and len(family) < MAX_CHUNKS:
                old = self._project.patched.before.read(path) or b""
                family |= {word: None for word in words(old) if word.startswith(prefix[0]) and word != name}
        foreign = own = 0
        for word in list(family)[:MAX_CHUNKS]:
            if users := [path for path in self._view.with_word(word) if self._project.unit(path).rows(word)]:
                owner = next((path for path in users[::-1] if self._project.defines(path, word)), None)
                foreign, own = foreign + (owner is None), own + bool(owner and is_header(owner))
        return foreign, own

    def is_named_for_header(self, name: bytes) -> bool:
        """As `EVP_MD` is for <openssl/evp.h>, `Z_OK` for <zlib.h> and `guint32` for <glib.h>."""
        parts = {part for header in self.libraries for part in re.split(rb"[-/.]", header.lower())[:-1]}
        stems = {
            stem for part in parts for stem in (part, part.removeprefix(b"lib").removesuffix(b"lib")) if stem
        }
        prefix = _PREFIX.match(name)
        return bool(prefix and prefix[0].strip(b"_").lower() in stems) or any(
            re.fullmatch(re.escape(stem) + _TYPE_WORD, name) for stem in stems
        )


def _is_library(header: bytes) -> bool:
    is_cpp_standard = re.fullmatch(rb"[a-z_]+", header)
    is_generated = b"/" not in header and _GENERATED.search(header)
    return not (header in standard_headers() or is_cpp_standard or is_generated)
