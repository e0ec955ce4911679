"""Gives a package its new version and address in Azure Linux's cgmanifest.json."""

import json
import re

from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.version import download_url
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.outside import REGISTRATIONS

_OTHER = re.compile(r'"other"\s*:\s*(\{[^{}]*\})')


def registered(checkout: PackageCheckout, old: Spec, new: Spec) -> tuple[dict[str, bytes], list[str]]:
    """The file's new content, or else a caveat. Only the two values change."""
    if REGISTRATIONS not in checkout.outside:
        return {}, [f"{REGISTRATIONS} is not at hand; CI wants the new version and address there"]
    text = checkout.outside[REGISTRATIONS].decode(errors="surrogateescape")
    was, now = old.builds[0], new.builds[0]
    keys = [_value(key, value) for key, value in (("name", was.name), ("version", was.version))]
    entries = [found for found in _OTHER.finditer(text) if all(key.search(found[1]) for key in keys)]
    first = next((each for each in now.sources if each.number == 0), now.main_source)
    if len(entries) != 1 or not (url := first and download_url(new, first)):
        cause = (
            "the spec has no address for Source0"
            if len(entries) == 1
            else f"it has no one entry for {was.version}"
        )
        return {}, [
            f"CI wants the new version and address in {REGISTRATIONS}; edit it by hand, since {cause}"
        ]
    entry = entries[0][1]
    for key, value in (("version", now.version), ("downloadUrl", url)):
        if found := _value(key).search(entry):
            entry = entry[: found.start(1)] + json.dumps(value) + entry[found.end(1) :]
    edited = text[: entries[0].start(1)] + entry + text[entries[0].end(1) :]
    return {REGISTRATIONS: edited.encode(errors="surrogateescape")}, []


def _value(key: str, value: str | None = None) -> re.Pattern[str]:
    written = r'"(?:[^"\\]|\\.)*"' if value is None else re.escape(json.dumps(value))
    return re.compile(rf'"{key}"\s*:\s*({written})')
