"""What the name check needs to know of Python, Go, Rust, Java, JavaScript and TypeScript."""

import builtins
import io
import re
from typing import NamedTuple


class Library(NamedTuple):
    grammars: tuple[str, ...]
    """Of the files that can use each other's names."""
    predefined: frozenset[bytes]
    standard_members: frozenset[bytes]
    """Of the standard library's common types, for a receiver whose type is not known."""
    shares_directory: bool = False
    """A file sees the top-level names of the files beside it."""


def _set(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


_PYTHON_TYPES = (
    str,
    bytes,
    bytearray,
    list,
    dict,
    set,
    int,
    float,
    type,
    OSError,
    io.TextIOWrapper,
    re.Match,
    re.Pattern,
)
_LIBRARIES = (
    Library(
        ("python",),
        _set(" ".join(dir(builtins)) + " __file__ __class__ __path__ WindowsError"),
        _set(
            " ".join(name for kind in _PYTHON_TYPES for name in dir(kind))
            + " resolve is_relative_to relative_to is_absolute is_symlink is_dir is_file exists parent"
            " parents parts scheme netloc hostname port username password query fragment popleft appendleft"
            " __self__ __func__ total_seconds read_text read_bytes write_text write_bytes"
        ),
    ),
    Library(
        ("go",),
        _set(
            "_ any bool byte comparable complex64 complex128 error float32 float64 int int8 int16 int32"
            " int64 rune string uint uint8 uint16 uint32 uint64 uintptr true false iota nil append cap"
            " clear close complex copy delete imag len make max min new panic print println real recover"
        ),
        _set(
            "Error String Len Cap Bytes Reset Grow Read Write WriteString WriteByte WriteRune Close Lock"
            " Unlock RLock RUnlock Load Store Add Done Wait Err Get Set Del Sign Cmp BitLen IsInt64 IsDir"
            " IsRegular Mode Name Size Hostname Port Scheme Host Path Header Body MatchString Before After"
            " Sub IsZero Stop Equal"
        ),
        shares_directory=True,
    ),
    Library(
        ("rust",),
        _set(
            "std core alloc Self Option Some None Result Ok Err Vec String Box Default Clone Copy Send"
            " Sync Sized Drop Fn FnMut FnOnce From Into TryFrom TryInto AsRef AsMut Iterator IntoIterator"
            " ToString ToOwned PartialEq Eq PartialOrd Ord drop assert assert_eq assert_ne debug_assert"
            " debug_assert_eq panic unreachable todo unimplemented vec format write writeln print println"
            " eprintln matches cfg concat stringify u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32"
            " f64 bool char str"
        ),
        _set(
            " ".join(
                f"{how}_{what}"
                for how in ("checked", "saturating", "wrapping", "overflowing")
                for what in ("add", "sub", "mul", "div", "shl", "neg", "pow")
            )
            + " MAX MIN new from into try_from try_into default clone len is_empty min max clamp get get_mut"
            " first last iter iter_mut into_iter map map_err map_or and_then ok ok_or ok_or_else unwrap"
            " unwrap_or unwrap_or_else unwrap_or_default expect is_some is_none is_some_and is_ok is_err"
            " filter any all take collect contains starts_with ends_with strip_prefix trim chars bytes"
            " as_bytes as_str as_ref as_mut as_ptr to_string to_owned to_vec push pop insert remove clear"
            " truncate reserve with_capacity capacity is_char_boundary"
        ),
    ),
    Library(
        ("java",),
        _set(
            "java javax Object String StringBuilder CharSequence Math System Thread Class Integer Long"
            " Short Byte Double Float Boolean Character Number Void Iterable Comparable Runnable"
            " AutoCloseable Override Deprecated SuppressWarnings Throwable Error Exception RuntimeException"
            " IllegalArgumentException IllegalStateException NullPointerException IndexOutOfBoundsException"
            " ArrayIndexOutOfBoundsException ArithmeticException NumberFormatException SecurityException"
            " UnsupportedOperationException ClassCastException ClassNotFoundException InterruptedException"
            " AssertionError StackOverflowError"
        ),
        _set(
            "length size isEmpty equals equalsIgnoreCase hashCode toString getClass getMessage charAt"
            " substring indexOf lastIndexOf contains containsKey startsWith endsWith trim toLowerCase"
            " toUpperCase replace split matches append add remove get put clear close normalize resolve"
            " toPath getCanonicalPath getCanonicalFile"
        ),
        shares_directory=True,
    ),
    Library(
        ("javascript", "typescript", "tsx"),
        _set(
            "Object Array String Number Boolean Symbol BigInt Function Math JSON Date RegExp Map Set"
            " WeakMap WeakSet Promise Proxy Reflect Error TypeError RangeError SyntaxError URIError"
            " ArrayBuffer Uint8Array DataView Buffer URL URLSearchParams Infinity NaN undefined isNaN"
            " isFinite parseInt parseFloat encodeURI decodeURI encodeURIComponent decodeURIComponent"
            " setTimeout clearTimeout arguments require module exports process console globalThis global"
            " window document __dirname __filename self navigator location crypto performance fetch Request"
            " Response Headers FormData Blob File ReadableStream WritableStream TransformStream TextEncoder"
            " TextDecoder AbortController AbortSignal Event EventTarget WebSocket DOMException atob btoa"
            " structuredClone queueMicrotask setInterval clearInterval setImmediate Intl WeakRef eval"
            " ReferenceError EvalError AggregateError SharedArrayBuffer Int8Array Int16Array Int32Array"
            " Uint16Array Uint32Array Float32Array Float64Array Element HTMLElement Node"
            # TypeScript's own types
            " Partial Required Readonly Record Pick Omit Exclude Extract NonNullable Parameters ReturnType"
            " InstanceType ConstructorParameters Awaited NoInfer Uppercase Lowercase Capitalize"
            " ReadonlyArray ReadonlyMap ReadonlySet ArrayLike PromiseLike PropertyKey PropertyDescriptor"
            " Iterable Iterator"
            " IterableIterator AsyncIterable AsyncIterator AsyncIterableIterator Generator AsyncGenerator"
            " RegExpMatchArray RegExpExecArray TemplateStringsArray ArrayBufferLike ArrayBufferView"
            " BufferSource BufferEncoding RequestInit ResponseInit HeadersInit BodyInit ErrorOptions NodeJS"
            " JSX bigint const"
        ),
        _set(
            "length size prototype constructor __proto__ hasOwnProperty toString call apply bind indexOf"
            " lastIndexOf includes startsWith endsWith slice substring split join trim trimStart trimEnd"
            " replace replaceAll match test exec charAt charCodeAt toLowerCase toUpperCase push pop shift"
            " unshift concat map filter some every find forEach reduce has get set add delete keys values"
            " entries then catch message name byteLength finally at flat flatMap findIndex findLast sort"
            " reverse splice fill clear padStart padEnd repeat matchAll search normalize codePointAt"
            " localeCompare lastIndex source flags index groups cause stack subarray buffer byteOffset"
            " toFixed getTime toISOString valueOf append protocol host hostname port pathname origin href"
            " username password searchParams"
        ),
    ),
)
BY_GRAMMAR = {grammar: library for library in _LIBRARIES for grammar in library.grammars}
