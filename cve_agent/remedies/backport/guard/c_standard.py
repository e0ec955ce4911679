"""Names that the compiler, glibc and the C++ library provide, and the headers that declare each."""

import re
from functools import cache
from importlib.resources import files

_BUILT_IN = re.compile(
    rb"auto|break|case|char|const|continue|default|defined|do|double|else|enum|extern|float|for|goto|if"
    rb"|inline|int|long|register|restrict|return|short|signed|sizeof|static|struct|switch|typedef|typeof"
    rb"|union|unsigned|void|volatile|while|asm|nullptr|this|std|(static|dynamic|const|reinterpret)_cast"
    rb"|decltype|noexcept|typeid|char(8|16|32)_t|NDEBUG|_GNU_SOURCE|__\w+|_[A-Z][a-z]\w*"
)
_CPP_KEYWORDS = frozenset(b"bool true false wchar_t alignas alignof static_assert".split())
_MEMBERS = r"""
(st|tv|tm|sin|sin6|sun|sa|ss|ai|pw|gr|iov|msg|cmsg|rlim|si|ifa|ifr|ru|dli)_[a-z_0-9]+ d_(name|type|ino)
s6?_addr r?events rm_[se]o size length empty clear resize reserve
capacity max_size data c_str at front back
c?r?(begin|end) (push|pop|emplace)(_back|_front)? insert erase r?find count contains substr append assign
compare swap reset release get first second top fill value has_value value_or what lock unlock load store str
starts_with ends_with shrink_to_fit find_(first|last)(_not)?_of (lower|upper)_bound
"""
_MEMBER = re.compile("|".join(_MEMBERS.split()).encode())
_EXTENSION = b"_GNU_SOURCE"


@cache
def _table() -> dict[bytes, tuple[bytes, ...]]:
    table: dict[bytes, tuple[bytes, ...]] = {}
    for line in files(__package__).joinpath("c_standard.txt").read_bytes().splitlines()[1:]:
        headers, _, names = line.partition(b"=")
        table |= dict.fromkeys(names.split(), tuple(headers.split()))
    return table


@cache
def standard_headers() -> frozenset[bytes]:
    return frozenset().union(*set(_table().values()))


def headers_of(name: bytes) -> tuple[bytes, ...]:
    """Its own, then those that bring it in. A tag is spelled `struct.stat`, and a C++ name `std::min`."""
    return tuple(header for header in _table().get(name, ()) if header != _EXTENSION)


def is_extension(name: bytes) -> bool:
    """Whether glibc declares it only under `_GNU_SOURCE`."""
    return _EXTENSION in _table().get(name, ())


def is_built_in(name: bytes, language: str = "c") -> bool:
    return bool(_BUILT_IN.fullmatch(name)) or (language == "cpp" and name in _CPP_KEYWORDS)


def is_standard(name: bytes) -> bool:
    return is_built_in(name) or name in _table()


def is_standard_member(name: bytes) -> bool:
    return bool(_MEMBER.fullmatch(name))
