"""Splits a mailbox into mails and undoes what the transport did to them, as `git am` does."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import split_lines

_FIELD = rb"[!-9;-~]++:[^\n]*\n(?:[ \t][^\n]*\n)*+"
_COMMIT_LINE = rb"([0-9a-f]{40}|[0-9a-f]{64}) Mon Sep 17 00:00:00 2001\r?\n"
_ARCHIVE_LINE = rb"(?:[^\n]{0,300}\d:\d\d:\d\d [^\n]{2,40}|-? ?)\n(?=[!-9;-~]++:|[!-9;-~]*+\Z)"
# A pattern that starts with plain text is searched for many times faster than one that starts with `^`.
_SEPARATOR = re.compile(rb"From (?<![^\n]From )(?:%s|%s)" % (_COMMIT_LINE, _ARCHIVE_LINE))
_HEADERS = re.compile(rb"(?:From [^\n]*\n)?((?:%s)++)" % _FIELD)
_IN_BODY = re.compile(rb"\n*+((?:(?=(?i:From|Subject|Date):)%s)++)" % _FIELD)
_ENCODED = re.compile(
    rb"^Content-(?:Transfer-Encoding:\s*+(?![78]bit|binary)"
    rb"|Type:\s*+(?:multipart/|message/|(?:[^\n]|\n[ \t]){0,300}flowed))",
    re.MULTILINE | re.IGNORECASE,
)
_STRAY_ENCODING = re.compile(rb"\nContent-Transfer-Encoding:\W*+(?:base64|quoted)", re.IGNORECASE)
_QUOTED_FROM = re.compile(rb"^>(?=>*+From )", re.MULTILINE)
_CRLF_HEADER = re.compile(rb"^(?:diff --git|\+\+\+) [^\n]*\r\n", re.MULTILINE)
_DIFF = re.compile(rb"^(?:diff -|@@ -\d)", re.MULTILINE)
# A mail may carry a patch that is itself a mail, and be forwarded.
_MAX_DEPTH = 4
# The library takes time in proportion to the lines times the depth of the parts.
_MAX_MULTIPARTS = 20
_MAX_PARTS = 1000
_MAX_MIME_HEADER = 2000


class Mail(NamedTuple):
    sha: str | None
    headers: bytes
    """They describe `body` as it is here. Empty for a bare diff."""
    body: bytes

    @property
    def subject(self) -> str:
        text = _field(self.headers, b"Subject").decode(errors="replace")
        if "=?" not in text or len(text) > _MAX_MIME_HEADER:
            return text
        from email.errors import MessageError
        from email.header import decode_header, make_header

        with suppress(MessageError, LookupError, ValueError):
            return str(make_header(decode_header(text)))
        return text


def read_mails(data: bytes, depth: int = 0) -> Iterator[Mail]:
    """Raises Unsupported if an encoding is damaged."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unsupported("it is saved as UTF-16; save it as UTF-8")
    if b"\r" in data and b"\n" not in data:
        raise Unsupported("its lines end in CR alone; save it with LF or CRLF")
    if depth > _MAX_DEPTH:
        raise Unsupported("its mails are nested too deeply")
    if b"\r\n" in data and (_CRLF_HEADER.search(data) or data.count(b"\n") == data.count(b"\r\n")):
        data = data.replace(b"\r\n", b"\n")
    for text in _split(data.lstrip(b"\n")):
        yield from _opened(text, depth)


def _split(data: bytes) -> list[bytes]:
    headers = _HEADERS.match(data)
    if headers and not data.startswith(b"From ") and _ENCODED.search(headers[1]):
        return [data]  # One saved mail: a separator in it belongs to an attachment.
    starts = [found.start() for found in _SEPARATOR.finditer(data)]
    if not starts or _DIFF.search(data, 0, starts[0]) or _ENCODED.search(data, 0, starts[0]):
        starts.insert(0, 0)
    return [data[start:end] for start, end in pairwise([*starts, len(data)])]


def _opened(text: bytes, depth: int) -> Iterator[Mail]:
    commit = re.match(b"From " + _COMMIT_LINE, text)
    sha = commit[1].decode() if commit and commit[1].strip(b"0") else None
    found = _HEADERS.match(text)
    headers, body = (found[1], text[found.end() :]) if found else (b"", text)
    archived = text.startswith(b"From ") and not commit
    body = _QUOTED_FROM.sub(b"", body) if archived else body
    encoded = _ENCODED.search(headers)
    if encoded:
        try:
            headers, parts = _decoded(headers, body)
        except (ValueError, TypeError):  # The library's answer to an odd charset or parameter.
            raise Unsupported("a mail's Content-Type is damaged") from None
    elif _field(headers, b"From") and _field(headers, b"Subject"):
        parts = [body]
    else:
        _check_no_encoded_mail(text)
        yield Mail(sha, b"", text)
        return
    own, enclosed = [], []
    for part in parts:
        inner = _SEPARATOR.search(part) if archived or encoded else None
        start = inner.start() if inner and _DIFF.search(part, inner.end()) else len(part)
        own.append(part[:start])
        enclosed += [part[start:]] if part[start:] else []
    body = b"".join(own)
    if diff := _DIFF.search(body):
        _check_no_encoded_mail(body[diff.start() :])
    if diff or not enclosed:
        headers, body = _with_in_body_headers(headers, body)
        yield Mail(sha, (commit[0] if commit else b"") + headers, body)
    for part in enclosed:
        yield from read_mails(part, depth + 1)


def _check_no_encoded_mail(text: bytes) -> None:
    """Its diff would be passed over, or read as it stands."""
    if _STRAY_ENCODING.search(text):
        raise Unsupported("it holds an encoded mail whose headers or `From ` line are damaged")


def _field(headers: bytes, name: bytes) -> bytes:
    found = re.search(rb"(?im)^%s:(.*(?:\n[ \t].*)*+)" % name, headers)
    return found[1].replace(b"\n", b"").strip() if found else b""


def _without(headers: bytes, names: bytes) -> bytes:
    return re.sub(rb"(?im)^(?=(?:%s):)%s" % (names, _FIELD), b"", headers)


def _with_in_body_headers(headers: bytes, body: bytes) -> tuple[bytes, bytes]:
    """Whoever sends another's patch names the author in the first lines of the body."""
    if not (found := _IN_BODY.match(body)):
        return headers, body
    for name in (b"From", b"Date", b"Subject"):
        if value := _field(found[1], name):
            headers = _without(headers, name) + b"%s: %s\n" % (name, value)
    return headers, body[found.end() :]


def _decoded(headers: bytes, body: bytes) -> tuple[bytes, list[bytes]]:
    """The headers of a plain mail, and the parts that hold text or a diff."""
    from email import errors, message_from_bytes

    damage = (errors.CloseBoundaryNotFoundDefect, errors.InvalidBase64LengthDefect)
    text = headers + body
    types = re.findall(rb"(?im)^Content-Type:\s*+(.*(?:\n[ \t].*)*+)", text)
    nested = sum(value.lower().startswith((b"multipart/", b"message/")) for value in types)
    if nested > _MAX_MULTIPARTS or any(len(value) > _MAX_MIME_HEADER for value in types):
        raise Unsupported("a mail's MIME structure is too large")
    parts, charset = [], None
    for count, part in enumerate(message_from_bytes(text).walk()):
        if count > _MAX_PARTS:
            raise Unsupported(f"a mail has more than {_MAX_PARTS} parts")
        # The library leaves the body as it is if anything follows the encoding's name.
        encoding = re.split(r"[^\w-]", str(part.get("Content-Transfer-Encoding", "")).strip().lower())[0]
        del part["Content-Transfer-Encoding"]
        part["Content-Transfer-Encoding"] = encoding
        data = part.get_payload(decode=True)
        # A colon is no base64: the next mail has run into this one.
        overrun = encoding == "base64" and data is not None and ":" in part.get_payload()
        if overrun or any(isinstance(defect, damage) for defect in part.defects):
            raise Unsupported("a mail is cut short, or its MIME encoding is damaged")
        kind = part.get_content_type()
        if not isinstance(data, bytes) or kind == "text/html":
            continue
        if str(part.get_param("format")).lower() == "flowed":
            data = _unflowed(data, str(part.get_param("delsp")).lower() == "yes")
        if _CRLF_HEADER.search(data) or not _DIFF.search(data):
            data = data.replace(b"\r\n", b"\n")
        if kind == "text/plain" or _DIFF.search(data):
            parts.append(data if data.endswith(b"\n") else data + b"\n")
            charset = charset or re.fullmatch(r"[\w.:-]+", str(part.get_param("charset", "")), re.ASCII)
    plain = b"MIME-Version: 1.0\nContent-Type: text/plain; charset=%s\nContent-Transfer-Encoding: 8bit\n"
    headers = _without(headers, rb"MIME-Version|Content-[\w-]+")
    return headers + plain % (charset[0].encode() if charset else b"UTF-8"), parts


def _unflowed(data: bytes, delete_space: bool) -> bytes:
    """RFC 3676: a leading space is padding, and a trailing one joins the line to the next."""
    pieces = []
    for line in split_lines(data):
        text = line.removesuffix(b"\n").removesuffix(b"\r").removeprefix(b" ")
        if text.endswith(b" ") and text != b"-- ":
            pieces.append(text[:-1] if delete_space else text)
        else:
            pieces.append(line.removeprefix(b" "))
    return b"".join(pieces)
