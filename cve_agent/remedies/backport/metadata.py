"""Reads a package's metadata in either shape, and writes back the shape that it found."""

import json
import re
from collections.abc import Sequence
from typing import Any

from cve_agent.base.errors import Unsupported
from cve_agent.services.packaging.checkout import PackageCheckout

_STATUS, _REASON = "modification_status", "modification_reason"


def _fields(checkout: PackageCheckout) -> dict[str, Any]:
    try:
        fields = json.loads(b"{}" if checkout.metadata is None else checkout.metadata)
    except (ValueError, RecursionError) as error:
        raise Unsupported(f"{checkout.metadata_path} is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise Unsupported(f"{checkout.metadata_path} is not a JSON object")
    return fields


def base_release(checkout: PackageCheckout) -> str | None:
    """The release that the package had when it was imported."""
    fields = _fields(checkout)
    origin = fields.get("fedora")
    release = (origin if isinstance(origin, dict) else fields).get("release")
    return None if release is None else str(release)


def marked_modified(
    checkout: PackageCheckout, reasons: Sequence[str], version: str | None = None
) -> bytes | None:
    """The new content; None if the package has no metadata or it stays as it is.

    With a new `version`, the package is ahead of the one that it was imported from, and has no base release.
    """
    if checkout.metadata is None:
        return None
    fields = _fields(checkout)
    if version:
        origin = fields.get("fedora")
        (origin if isinstance(origin, dict) else fields).pop("release", None)
        fields["version"] = version
    status = fields.get(_STATUS, "clean")
    if status in ("independent", "native"):
        changed = {key: value for key, value in fields.items() if key != _REASON}
    elif status in ("clean", "modified"):
        earlier = str(fields.get(_REASON) or "")
        reason = "; ".join(
            filter(None, [earlier, *(reason for reason in reasons if reason not in earlier.split("; "))])
        )
        changed = fields | {_STATUS: "modified", _REASON: reason}
    else:
        raise Unsupported(f"{checkout.metadata_path} has an unknown {_STATUS}")
    if changed == (original := _fields(checkout)):
        return None
    if list(original) == sorted(original):
        changed = dict(sorted(changed.items()))
    indent = re.search(rb"\n([ \t]+)", checkout.metadata)
    text = json.dumps(
        changed, indent=indent[1].decode() if indent else 2, ensure_ascii=checkout.metadata.isascii()
    )
    return (
        (text + "\n")
        .replace("\n", "\r\n" if b"\r\n" in checkout.metadata else "\n")
        .encode(errors="backslashreplace")
    )
