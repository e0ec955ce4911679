"""Which repository a URL is about, however it is spelled."""

import re
from urllib.parse import urlsplit

from cve_agent.base.schema import Record
from cve_agent.services.forges.cgit import Cgit
from cve_agent.services.forges.forgejo import Forgejo
from cve_agent.services.forges.github import GitHub
from cve_agent.services.forges.gitiles import Gitiles
from cve_agent.services.forges.gitlab import GitLab
from cve_agent.services.forges.gitweb import Gitweb, query_of
from cve_agent.services.forges.interface import Forge
from cve_agent.services.forges.pagure import Pagure
from cve_agent.services.forges.settings import ForgeKind, ForgeSettings

FORGES: dict[ForgeKind, type[Forge]] = {
    "github": GitHub,
    "gitlab": GitLab,
    "forgejo": Forgejo,
    "gitweb": Gitweb,
    "cgit": Cgit,
    "gitiles": Gitiles,
    "pagure": Pagure,
}
# Longer than any real link; it bounds the work of every pattern.
MAX_URL_LENGTH = 600
_KERNEL = "git.kernel.org/pub/scm/linux/kernel/git"
_SAVANNAH = r"git\.(?:savannah|sv)\.(?:non)?gnu\.org"
_SAVANNAH_GITWEB = re.compile(rf"(?:gitweb\.)?{_SAVANNAH}/gitweb")
# Addresses that only redirect, which is never followed.
_MOVED = (
    (r"www\.(github\.com|gitlab\.com|sourceware\.org)/", r"\1/"),
    (r"patch-diff\.githubusercontent\.com/raw/", "github.com/"),
    (r"git\.kernel\.org/stable/c/", f"{_KERNEL}/stable/linux.git/commit/?id="),
    (r"git\.kernel\.org/(?:linus|torvalds/c)/", f"{_KERNEL}/torvalds/linux.git/commit/?id="),
    (r"gcc\.gnu\.org/(?:g:|r[0-9]+-[0-9]+-g)", "gcc.gnu.org/git/?p=gcc.git;a=commit;h="),
    (rf"(?:(?:c?git|https)\.)?{_SAVANNAH}/c?git/", "cgit.git.savannah.gnu.org/cgit/"),
)
_PACKAGING = (
    "src.fedoraproject.org",
    "pkgs.fedoraproject.org",
    "git.centos.org/rpms",
    "gitlab.com/redhat/centos-stream/rpms",
    "gitlab.com/redhat/rhel/rpms",
    "gitlab.com/redhat/hummingbird/rpms",
)
_PLAIN_PATH = re.compile(r"(?!(?:.*[/=])?\.\.?(?:[/?]|$))[\w.~+/-]*(?:\?p=[\w.+/-]+)?", re.ASCII)


class Repository(Record):
    url: str
    forge: ForgeKind | None
    """None when its host is not allowed, so that only git can read it."""

    @property
    def clone_url(self) -> str:
        return FORGES[self.forge].clone_url(self.url) if self.forge else self.url

    @property
    def clone_urls(self) -> list[str]:
        """To try in order; all are on one host."""
        return Cgit.beside(self.clone_url) if self.forge == "cgit" else [self.clone_url]


def split_url(url: str) -> tuple[str, str] | None:
    """The host with its port, and the path and query; no scheme, credentials or fragment."""
    if len(url) > MAX_URL_LENGTH:
        return None
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
    except ValueError:
        return None
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443")
    query = "?" + parts.query.replace("&amp;", "&") if parts.query else ""
    address = f"{host}/{parts.path.lstrip('/')}{query}"
    for old, new in _MOVED:
        address = re.sub(f"^{old}", new, address)
    if _SAVANNAH_GITWEB.match(address):
        address = _on_savannahs_cgit(address)
    host, _, location = address.partition("/")
    return (host, location.rstrip("/")) if host else None


def _on_savannahs_cgit(address: str) -> str:
    """The same commit or repository as a gitweb address. A range stays as it is, and so is refused."""
    target, query = Gitweb.target(address), query_of(address)
    if not (project := query.get("p")) or (not target and query.keys() & {"h", "hp"}):
        return address
    return f"cgit.git.savannah.gnu.org/cgit/{project}" + (f"/commit/?id={target.ref}" if target else "")


def kinds_on(host: str, settings: ForgeSettings) -> tuple[ForgeKind, ...]:
    """The software that may answer on this host. Sites often run gitweb and cgit side by side."""
    kind = settings.kind_of(host)
    if kind in ("cgit", "gitweb"):
        return ("gitweb", "cgit")
    return (kind,) if kind else ()


def repository_at(host: str, path: str, kind: ForgeKind | None) -> Repository | None:
    """None if the path could lead a request elsewhere than it seems to."""
    if not path or not _PLAIN_PATH.fullmatch(path):
        return None
    if kind not in (None, "cgit", "gitweb"):
        path = path.removesuffix(".git")
    return Repository(url=f"https://{host}/{path}", forge=kind)


def repository_of(url: str, settings: ForgeSettings) -> Repository | None:
    """The repository of a page or download on an allowed forge; elsewhere, the URL as it stands."""
    if not (parts := split_url(url.strip())):
        return None
    host, location = parts
    kinds = kinds_on(host, settings)
    for kind in kinds:
        if path := FORGES[kind].repository(location):
            return repository_at(host, path, kind)
    return None if kinds else repository_at(host, location, None)


def identity(repository_url: str, forge: ForgeKind | None = None) -> str:
    """Equal for two spellings of one repository. With `forge`, also for its viewer and clone addresses."""
    host, _, path = repository_url.lower().removeprefix("https://").partition("/")
    # Only here: on other forges, anyone could register a group called `cgit`.
    if forge in ("cgit", "gitweb"):
        path = re.sub(r"^(?:git(?:web)?/?)?(?:gitweb\.cgi)?\?p=|^c?git/", "", path)
    return f"{host}/{path.removesuffix('.git')}"


def is_packaging(repository_url: str, settings: ForgeSettings) -> bool:
    name = identity(repository_url) + "/"
    prefixes = (*_PACKAGING, *map(identity, settings.packaging_repositories))
    return any(name.startswith(f"{prefix}/") for prefix in prefixes)
