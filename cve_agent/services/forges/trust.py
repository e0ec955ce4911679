"""A package's known upstream: the only repositories whose commits a ticket or the model may name."""

import re
from collections.abc import Iterable, Iterator, Mapping

from cve_agent.base.errors import Unsupported
from cve_agent.base.schema import Record
from cve_agent.services.forges.links import Link
from cve_agent.services.forges.repository import Repository, identity, is_packaging, repository_of, split_url
from cve_agent.services.forges.settings import ForgeSettings

_NAME = r"([\w.+-]+)"
# Sites and import paths that only the owner of the repository on the right can publish to.
_PUBLISHED_FROM = (
    (rf"([\w-]+)\.github\.io/{_NAME}", r"github.com/\1/\2"),
    (rf"codeload\.github\.com/{_NAME}/{_NAME}", r"github.com/\1/\2"),
    (
        rf"(?:download\.gnome\.org|ftp\.gnome\.org/pub/(?i:gnome))/sources/{_NAME}",
        r"gitlab.gnome.org/GNOME/\1",
    ),
    (
        rf"(?:ftp\.gnu\.org/(?:pub/)?gnu|ftpmirror\.gnu\.org(?:/gnu)?|(?:www\.)?gnu\.org/software)/{_NAME}",
        r"cgit.git.savannah.gnu.org/cgit/\1.git",
    ),
    (rf"releases\.pagure\.org/{_NAME}", r"pagure.io/\1"),
    (rf"golang\.org/x/{_NAME}", r"go.googlesource.com/\1"),
    (r"(?:go\.dev|golang\.org)/(?:dl|$)", "go.googlesource.com/go"),
    (rf"k8s\.io/{_NAME}", r"github.com/kubernetes/\1"),
    (r"google\.golang\.org/protobuf", "go.googlesource.com/protobuf"),
    (r"google\.golang\.org/grpc", "github.com/grpc/grpc-go"),
    (r"go\.opentelemetry\.io/otel", "github.com/open-telemetry/opentelemetry-go"),
    (r"go\.opentelemetry\.io/contrib", "github.com/open-telemetry/opentelemetry-go-contrib"),
    (rf"go\.uber\.org/{_NAME}", r"github.com/uber-go/\1"),
    (rf"go\.etcd\.io/{_NAME}", r"github.com/etcd-io/\1"),
    (r"helm\.sh/helm", "github.com/helm/helm"),
    (rf"sigs\.k8s\.io/{_NAME}", r"github.com/kubernetes-sigs/\1"),
)
_PUBLIC_MIRRORS = (
    ("https://gitlab.gnome.org/GNOME/*", "https://github.com/GNOME/*"),
    ("https://go.googlesource.com/protobuf", "https://github.com/protocolbuffers/protobuf-go"),
    ("https://go.googlesource.com/*", "https://github.com/golang/*"),
    (
        "https://git.kernel.org/pub/scm/linux/kernel/git/stable/linux.git",
        "https://git.kernel.org/pub/scm/linux/kernel/git/torvalds/linux.git",
        "https://github.com/torvalds/linux",
    ),
)


class Upstream(Record):
    package: str
    repositories: tuple[Repository, ...]
    """Configured ones first, then the metadata's, the spec's, and their mirrors."""

    def owns(self, link: Link) -> bool:
        name = identity(link.repository, link.forge)
        return any(identity(known.url, known.forge) == name for known in self.repositories)

    def require(self, links: Iterable[Link]) -> None:
        """Raises Unsupported for the first link that may not be fetched or is a stranger's."""
        for link in links:
            if link.refusal:
                raise Unsupported(link.refusal)
            if not self.owns(link):
                known = ", ".join(repository.url for repository in self.repositories) or "none is known"
                raise Unsupported(
                    f"{link.url} is not in the upstream repository of {self.package} ({known}); "
                    "if that repository is official, add it to forges.upstreams or forges.mirrors"
                )


def known_upstream(
    package: str, metadata: Mapping[str, object] | None, spec_urls: Iterable[str], settings: ForgeSettings
) -> Upstream:
    """`spec_urls` are the expanded URL and Source values, forge URLs and Go import path."""
    declared = [*settings.upstreams.get(package, ()), (metadata or {}).get("upstream_repo")]
    found = [_repository(url, settings) for url in declared if isinstance(url, str)]
    for url in spec_urls:
        repository = _repository(url, settings)
        # Off the forges, a spec's URL is a home page or a download unless it says otherwise.
        if repository and (repository.forge or repository.url.endswith(".git")):
            found.append(repository)
    own = [repository for repository in found if repository and not is_packaging(repository.url, settings)]
    mirrors = [repository_of(url, settings) for repository in own for url in _mirrors(repository, settings)]
    unique: dict[str, Repository] = {}
    for repository in filter(None, (*own, *mirrors)):
        unique.setdefault(identity(repository.url, repository.forge), repository)
    return Upstream(package=package, repositories=tuple(unique.values()))


def _repository(url: str, settings: ForgeSettings) -> Repository | None:
    url = re.sub(r"^git@([\w.-]+):", r"https://\1/", url.strip())
    address = "/".join(split_url(url) or ())
    for site, repository in _PUBLISHED_FROM:
        if match := re.match(site, address):
            return repository_of(match.expand(repository), settings)
    return repository_of(url, settings)


def _mirrors(repository: Repository, settings: ForgeSettings) -> Iterator[str]:
    name = identity(repository.url)
    for group in (*settings.mirrors, *_PUBLIC_MIRRORS):
        for member in group:
            known = repository_of(member.replace("*", "_"), settings)
            if known and identity(known.url, known.forge) == identity(repository.url, repository.forge):
                yield from (url for url in group if not url.endswith("*"))
            elif member.endswith("/*") and name.startswith(prefix := identity(member)[:-1]):
                yield from (url[:-1] + name.removeprefix(prefix) for url in group if url.endswith("*"))
