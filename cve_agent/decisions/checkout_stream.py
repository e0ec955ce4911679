"""Which stream a checkout serves, by what it shows of itself. A guess may be fixed, but clears nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cve_agent.decisions.streams import Placement, Streams, StreamSettings, implied_branch
from cve_agent.package.distribution import Release, has_foreign_host, release_in
from cve_agent.package.spec.profiles import stream_of
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.services.branches.refs import COMMIT_PREFIX
from cve_agent.services.packaging.signs import Signs
from cve_agent.services.tickets.subject import Subject
from cve_agent.services.workqueue.item import BRANCH_PREFIX


@dataclass(frozen=True)
class Shown:
    """What is known of one package's checkout."""

    streams: Mapping[str, StreamSettings]
    stream: str | None
    """The one of them that it is read for."""
    build: BuildSettings
    is_profile_chosen: bool
    is_work_tree: bool
    """Rather than a named branch."""
    signs: Signs
    implied: Release | None
    """By the stream's name."""
    seen: Release | None
    """By the signs."""


def placing_of(shown: Shown) -> Placement:
    seen = shown.seen
    if shown.is_work_tree and (fault := _misfit(shown)):
        return Placement(None, f"{fault}; switch the checkout, or name the `branch` in the settings")
    if shown.stream:
        return Placement(None, wider=None if seen and seen.number else _guess(shown))
    if not seen:
        return Placement(None)
    if seen.is_overruled_by(shown.build.macros):
        return Placement(None, wider=f"the checkout is that of {seen.stream}, and build.macros name another")
    if seen.number or shown.is_profile_chosen or seen.profile == "hummingbird":
        return Placement(seen.stream)
    return Placement(None, wider="nothing in the checkout shows which release it is; name it in `streams`")


def place_subject(
    subject: Subject, placing: Placement, streams: Streams | None, build: BuildSettings
) -> Placement:
    """How a ticket stands to the checkout. `streams` is None where the settings name none."""
    if placing.refusal:
        return placing
    if streams is None:
        if subject.stream is None:
            return Placement(placing.stream)
        built_as = stream_of(build)
        # Rawhide goes by a number too, which only the settings can give.
        aliases = (built_as,) if "fedora" in build.macros and placing.stream == "fedora-rawhide" else ()
        streams = Streams({placing.stream or built_as: StreamSettings.model_construct(aliases=aliases)})
    placement = streams.place(subject.stream, subject.tags)
    return replace(placement, wider=placement.wider or placing.wider)


def _guess(shown: Shown) -> str | None:
    """What is only guessed of a stream whose packaging shows no release."""
    implied, seen = shown.implied, shown.seen
    if implied and implied.branch and shown.is_work_tree and any(map(has_foreign_host, shown.signs.remotes)):
        return f"nothing shows that the checkout is on {implied.branch}; name the stream's `branch`"
    if seen and seen.profile != "hummingbird" and not (implied or shown.build.macros):
        return f"nothing shows which release {shown.stream} is; give the stream its `macros`"
    return None


def _misfit(shown: Shown) -> str | None:
    """Why the work tree, which people switch between branches, is not this stream's now."""
    signs, stream, implied = shown.signs, shown.stream, shown.implied
    if (branch := next(iter(signs.branches), "")).startswith((BRANCH_PREFIX, COMMIT_PREFIX)):
        return f"the checkout is on the agent's branch {branch}, whose change may not be merged"
    if not stream:
        return None
    seen = release_in(signs, shown.streams[stream].profile)
    if implied and seen and (seen.profile != implied.profile or (seen.number and seen != implied)):
        return f"the checkout for {stream} is that of {seen.stream or seen.profile}"
    for name, other in shown.streams.items():
        if name == stream or shown.streams[stream].path or other.path or other.url:
            continue
        theirs = other.branch or implied_branch(name)
        if theirs and theirs in (*signs.branches, seen and seen.branch):
            return f"the checkout for {stream} is on {theirs}, the branch of {name}"
    return None
