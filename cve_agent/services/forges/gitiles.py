"""Gitiles, as on googlesource.com. It sends base64, and a commit as a plain diff."""

import base64
import binascii

from cve_agent.base.errors import CollectionError
from cve_agent.services.forges.fix import MAX_PATCH_BYTES
from cve_agent.services.forges.interface import SHA, Forge
from cve_agent.services.forges.transport import MAX_FILE_BYTES


class Gitiles(Forge):
    REPOSITORY = r"[^?]+?(?=/\+|\?|$)"
    # A path after the id is a file's page, unless `^!` asks for the commit's diff.
    LINKS = (rf"(?!c/)(?P<repository>[^?]+?)/\+/{SHA}(?:(?:\^|%5[Ee])(?:!|%21)?(?:/[^?]*)?)?(?:\?.*)?",)
    COMMIT_PAGE = "/+/"

    def patch(self, commit: str) -> bytes:
        return self._text(f"{commit}%5E%21/", MAX_PATCH_BYTES)

    def file(self, commit: str, quoted_path: str) -> bytes:
        return self._text(f"{commit}/{quoted_path}", MAX_FILE_BYTES)

    def _text(self, resource: str, max_bytes: int) -> bytes:
        url = f"{self.url}/+/{resource}"
        body = self._transport.download(f"{url}?format=TEXT", max_bytes * 4 // 3)
        try:
            return base64.b64decode(b"".join(body.split()), validate=True)
        except binascii.Error:
            raise CollectionError(f"{url} sent something other than base64, such as an HTML page") from None
