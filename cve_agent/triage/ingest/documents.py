"""The text of a PDF, HTML or plain-text advisory."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from cve_agent.base.errors import CollectionError
from cve_agent.base.extras import needs_extra
from cve_agent.base.http import MIB
from cve_agent.services.feeds.advisory import Malformed, reading
from cve_agent.triage.entry import plain_ids

_MAX_PDF_BYTES = 64 * MIB
_MAX_PAGES = 1000
_MAX_BYTES = 8 * MIB
_INLINE_TAG = re.compile("a|abbr|b|code|em|font|i|mark|small|span|strong|sub|sup|tt|u|wbr")
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x2060, 0xFEFF])
# Saved terminal output. The code's final letter would otherwise hide a CVE id behind it.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
log = logging.getLogger(__name__)


def document_text(path: Path) -> str:
    """Lines without stray white space, so that the same document saved another way gives the same text."""
    suffix = path.suffix.lower()
    limit = _MAX_PDF_BYTES if suffix == ".pdf" else _MAX_BYTES
    if path.stat().st_size > limit:
        raise CollectionError(f"it is larger than the limit of {limit // MIB} MiB for a document")
    if suffix == ".pdf":
        text = _pdf(path)
    elif suffix in (".html", ".htm", ".xhtml"):
        text = "".join(_html(path.read_bytes()))
    else:
        text = path.read_text(encoding="utf-8-sig")
    if "\0" in text and suffix != ".pdf":
        raise Malformed("it is not PDF, HTML or UTF-8 text")
    lines = unicodedata.normalize("NFKC", _COLOUR.sub("", text)).translate(_INVISIBLE).splitlines()
    return plain_ids("\n".join(filter(None, (" ".join(line.split()) for line in lines))))


def _pdf(path: Path) -> str:
    with needs_extra("reading PDF"):
        import pypdf
    # It logs each repair that it tries; the outcome is what is reported.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages: list[str] = []
    characters = 0
    try:
        with reading("the PDF"):
            reader = pypdf.PdfReader(path)
            if len(reader.pages) > _MAX_PAGES:
                raise CollectionError(f"it has more than the limit of {_MAX_PAGES} pages")
            for page in reader.pages:
                pages.append(page.extract_text().strip())
                if (characters := characters + len(pages[-1])) > _MAX_BYTES:
                    raise CollectionError(f"it holds more than the limit of {_MAX_BYTES // MIB} MiB of text")
    except pypdf.errors.FileNotDecryptedError:
        raise CollectionError("the PDF needs a password; save a copy without one") from None
    except (
        pypdf.errors.PyPdfError,
        pypdf.errors.DependencyError,
        NotImplementedError,
        RecursionError,
    ) as error:
        raise Malformed(f"the PDF is damaged or cannot be read: {str(error)[:100]}") from None
    if not any(pages):
        raise CollectionError("the PDF has no text, so it is probably a scan; run OCR on it first")
    if not all(pages):
        log.warning("%s: %d of its pages have no text, and may be scans", path.name, pages.count(""))
    return "\n".join(pages).encode(errors="replace").decode()


def _html(data: bytes) -> Iterator[str]:
    from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
    from bs4.element import NavigableString

    try:
        soup = BeautifulSoup(data, "html.parser")
    except ParserRejectedMarkup:
        raise Malformed("the HTML is damaged") from None
    for node in soup.descendants:
        if any(
            isinstance(edge, Tag) and not _INLINE_TAG.fullmatch(edge.name)
            for edge in (node, node.previous_sibling)
        ):
            yield "\n"
        if isinstance(node, Tag) and str(node.get("href")).startswith("http") and node.name == "a":
            yield f" <{node['href']}> "
        # Scripts, styles and comments are subclasses.
        elif type(node) is NavigableString:
            yield re.sub(r"\s+", " ", node)
