"""The names that end up in paths, URLs and queries, and what each may contain."""

import re
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from cve_agent.base.errors import InputError

CVE_ID = re.compile(r"(?<![A-Za-z0-9])CVE-[0-9]{4}-[0-9]{4,19}(?![0-9])", re.IGNORECASE)
PACKAGE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._+-]{0,199}")
TICKET_KEY = re.compile(r"[A-Z][A-Z0-9_]{0,49}-[0-9]{1,12}")


def cve_ids(text: str) -> list[str]:
    """Each CVE id in the text once, in upper case, in order of appearance."""
    return list(dict.fromkeys(found.upper() for found in CVE_ID.findall(text)))


def ticket_key(typed: str, project: str) -> str:
    """The key meant by `HUM-12`, `hum-12`, `12` or a browse URL."""
    text = typed.strip()
    if browse := re.search(r"/browse/([^/?#]+)", text):
        text = browse[1]
    key = f"{project}-{text}" if text.isdecimal() else text.upper()
    if not TICKET_KEY.fullmatch(key):
        raise InputError(f"{typed[:80]!r} is not a ticket key; write it like {project}-1234")
    return key


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def service_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.username or parts.password:
        raise ValueError("must not hold credentials; they come from the environment or a block")
    if not parts.hostname or not (
        parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
    ):
        raise ValueError("must be an https:// URL (http:// is accepted for this machine only)")
    return url.strip().rstrip("/")


ServiceUrl = Annotated[str, AfterValidator(service_url)]
"""A configured address, without a trailing slash."""
