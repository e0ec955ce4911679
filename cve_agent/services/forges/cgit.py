"""cgit, as on git.kernel.org and Savannah."""

from cve_agent.services.forges.interface import SHA, Forge
from cve_agent.services.forges.transport import MAX_FILE_BYTES


class Cgit(Forge):
    REPOSITORY = r"[^?]+?(?=/(?:about|commit|diff|log|patch|plain|refs|snapshot|tag|tree)(?:[/?]|$)|\?|$)"
    # `id2` makes the page a range of commits.
    LINKS = (
        rf"(?!.*[?&]id2=)(?P<repository>[^?]+?)/(?:commit|patch|diff)(?:/[^?]*)?\?(?:.*&)?id={SHA}(?:&.*)?",
    )
    COMMIT_PAGE = "/commit/?id="

    @classmethod
    def clone_url(cls, url: str) -> str:
        return url.replace("//cgit.git.savannah.gnu.org/cgit/", "//https.git.savannah.gnu.org/git/")

    @staticmethod
    def beside(url: str) -> list[str]:
        """cgit itself speaks only git's old protocol, so sites often serve git at a path next to /cgit/."""
        site, viewer, name = url.partition("/cgit/")
        return [url, f"{site}/git/{name}", f"{site}/{name.removesuffix('.git')}.git"] if viewer else [url]

    def patch(self, commit: str) -> bytes:
        return self._transport.download(f"{self.url}/patch/?id={commit}")

    def file(self, commit: str, quoted_path: str) -> bytes:
        return self._transport.download(f"{self.url}/plain/{quoted_path}?id={commit}", MAX_FILE_BYTES)
