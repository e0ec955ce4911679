"""What a checkout shows of the distribution that it belongs to."""

from dataclasses import dataclass
from pathlib import Path

from cve_agent.services.packaging.checkout import PackageCheckout

SIGNATURES = ".signatures.json"


@dataclass(frozen=True)
class Signs:
    remotes: tuple[str, ...] = ()
    """Only the one that the branch follows, if it follows one."""
    branches: tuple[str, ...] = ()
    """Names that may be the release's, the surest first."""
    has_metadata: bool = False
    has_signatures: bool = False


def signs_of(checkout: PackageCheckout, root: Path) -> Signs:
    """For a checkout that lies where its owner keeps it."""
    directory = checkout.directory
    # A dist-git checkout that was copied into a workspace still has its own repository.
    top = next((top for top in (directory, root) if (top / ".git").exists()), None)
    remotes, branches = git_names(top) if top else ((), ())
    # `fedpkg clone --branches` and `git worktree` name a folder for its branch.
    folder = () if checkout.repo_path or directory.name == checkout.name else (directory.name,)
    return Signs(
        remotes,
        (*branches, *folder),
        has_metadata=checkout.metadata is not None,
        has_signatures=any(directory.glob(f"*{SIGNATURES}")),
    )


def git_names(top: Path, branch: str | None = None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The remotes' URLs; and the name of the branch, by default the current one, and of its upstream."""
    # Imported here so that `backport` starts without the git library where there is no repository.
    from dulwich.errors import NotGitRepository
    from dulwich.refs import HEADREF
    from dulwich.repo import Repo

    from cve_agent.services.packaging.git_faults import GIT_FAULTS

    try:
        with Repo(top) as repository:
            config = repository.get_config()
            head = branch.encode() if branch else repository.refs.read_ref(HEADREF) or b""
    except (NotGitRepository, *GIT_FAULTS):
        return (), ()
    head = head if branch else head.partition(b"ref: refs/heads/")[2]
    sections = {section: dict(config.items(section)) for section in config.sections()}
    urls = {
        name[-1]: keys[b"url"] for name, keys in sections.items() if name[0] == b"remote" and b"url" in keys
    }
    follows = sections.get((b"branch", head), {})
    remotes = [urls[follows[b"remote"]]] if follows.get(b"remote") in urls else urls.values()
    branches = filter(None, [head, follows.get(b"merge", b"").removeprefix(b"refs/heads/")])
    return (
        tuple(url.decode(errors="replace") for url in remotes),
        tuple(name.decode(errors="replace") for name in branches),
    )
