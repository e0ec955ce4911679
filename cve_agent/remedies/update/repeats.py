"""Whether a patch that still fits would repeat what the new release has added at another place."""

from collections import Counter
from collections.abc import Sequence

from cve_agent.package.syntax.scope import scope_at
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.fit import EditFit, State
from cve_agent.remedies.backport.likeness import is_telling, shown
from cve_agent.remedies.backport.series import CommitFit
from cve_agent.remedies.backport.site import KnownSite


def repeated(fits: Sequence[CommitFit]) -> str | None:
    """Says so if the function, or outside one the file, has gained every line that an edit adds."""
    for fit in fits:
        for file in fit.sources:
            for edit in file.essential:
                if edit.state is State.FITS and (line := _gained(fit.before.text(file.path), edit)):
                    return f"the release has added `{shown(line)}` to {file.path} too, at another place"
    return None


def _gained(text: Text, edit: EditFit) -> bytes | None:
    if not (edit.place and (wanted := edit.wanted)) or wanted.only_adds_imports:
        return None
    added = [key for key in wanted.added.code if is_telling(key) and key not in wanted.removed]
    site = wanted.site
    before = _around(site.text, site.row) if isinstance(site, KnownSite) else Counter[bytes]()
    gained = _around(text, edit.place.edit.start) - before
    return added[0] if added and all(key in gained for key in added) else None


def _around(text: Text, gap: int) -> Counter[bytes]:
    function = scope_at(text, gap).function
    return Counter(text.code_between(function.rows.start, function.rows.stop) if function else text.code)
