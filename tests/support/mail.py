"""A patch from `git format-patch`, as mail clients and list archives pass it on."""

import base64
import quopri
import re

SEPARATOR = b"From mboxrd@z Thu Jan  1 00:00:00 1970\n"


def _parts(patch):
    """The headers, less the separator and those of MIME, and the body."""
    headers, _, body = patch.partition(b"\n\n")
    return re.sub(rb"(?m)^(From |MIME-|Content-).*\n", b"", headers + b"\n"), body


def _entity(kind, encoding, data):
    encode = {b"quoted-printable": quopri.encodestring, b"base64": base64.encodebytes, b"8bit": bytes}
    return b"Content-Type: %s\nContent-Transfer-Encoding: %s\n\n%s" % (kind, encoding, encode[encoding](data))


def plain(patch):
    return b"\n".join(_parts(patch))


def encoded(patch, encoding=b"quoted-printable"):
    headers, body = _parts(patch)
    return headers + _entity(b"text/plain; charset=UTF-8", encoding, body)


def multipart(headers, *entities):
    parts = b"".join(b"--cut\n%s\n" % entity for entity in entities)
    return headers + b'Content-Type: multipart/mixed;\n boundary="cut"\n\n' + parts + b"--cut--\n"


def diff_attached(patch):
    headers, body = _parts(patch)
    message, start, diff = body.partition(b"diff --git")
    text = _entity(b"text/plain; charset=UTF-8", b"quoted-printable", message)
    return multipart(headers, text, _entity(b"application/octet-stream", b"base64", start + diff))


def patches_attached(*patches, encoding=b"quoted-printable"):
    attachments = (_entity(b"text/x-patch", encoding, patch) for patch in patches)
    greeting = _entity(b"text/plain", b"8bit", b"See the attachment.\n")
    return multipart(b"From: Sender <sender@example.test>\nSubject: A fix\n", greeting, *attachments)


def flowed(patch):
    headers, body = _parts(patch)
    stuffed = re.sub(rb"(?m)^(?= |>|From )", b" ", body)
    wrapped = re.sub(rb"(?m)^(\+.{12})(?=\w)", rb"\1 \n", stuffed)
    return headers + _entity(b"text/plain; format=flowed; delsp=yes", b"8bit", wrapped)


def sent_by_another(patch):
    headers, body = _parts(patch)
    return b"From: Sender <sender@example.test>\nSubject: [PATCH] Please take this\n\n%s\n%s" % (
        headers,
        body,
    )


def letter(subject, body=b"Thanks.\n"):
    return b"From: Reader <reader@example.test>\nSubject: %s\n\n%s" % (subject, body)


def archive(*mails, separator=SEPARATOR):
    return b"".join(separator + re.sub(rb"(?m)^(?=>*From )", b">", mail) + b"\n" for mail in mails)


FORMS = {
    "plain": plain,
    "quoted-printable": encoded,
    "base64": lambda patch: encoded(patch, b"base64"),
    "base64 with CRLF": lambda patch: encoded(patch, b"base64").replace(b"\n", b"\r\n"),
    "quoted-printable with CRLF": lambda patch: encoded(patch).replace(b"\n", b"\r\n"),
    "diff attached": diff_attached,
    "flowed": flowed,
    "in-body headers": sent_by_another,
    "encoded in-body headers": lambda patch: encoded(sent_by_another(patch)),
}
