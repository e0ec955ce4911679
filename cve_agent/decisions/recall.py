"""When a stored result still answers its ticket."""

import hashlib
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import TypeGuard

import cve_agent
from cve_agent.base.files import digest_of
from cve_agent.decisions.facts import Facts
from cve_agent.services.store.rows import Basis, StoredResult

_DECIDING_CODE = ("cve_agent", "tasks", "flows")
# Upstream moves: it may publish a fix, or follow up the one that a clear rests on.
_LIFETIME = timedelta(hours=24)
# For a verdict that was reached while an optional source was down.
_OUTAGE_LIFETIME = timedelta(hours=1)


def has_expired(stored: StoredResult, now: datetime) -> bool:
    result, age = stored.result, now - stored.stored
    if any(record.retryable for record in result.collection_records):
        return age >= _OUTAGE_LIFETIME
    return age >= _LIFETIME and not result.file_actions


def answers(stored: StoredResult, fingerprint: str, now: datetime) -> bool:
    return stored.fingerprint == fingerprint and not has_expired(stored, now)


def is_reused(
    stored: StoredResult, fingerprint: str, now: datetime, *, refresh: bool, run: str | None
) -> bool:
    """A retried run finds its own result even with `refresh`, and so does not ask the model again."""
    return answers(stored, fingerprint, now) and (not refresh or stored.flow_run == run)


def spares_a_run(stored: StoredResult | None, fingerprint: str, now: datetime) -> TypeGuard[StoredResult]:
    return stored is not None and not stored.cited and answers(stored, fingerprint, now)


def has_moved_on(stored: StoredResult | None, facts: Facts, moment: datetime) -> bool:
    """Whether an analyzed ticket is due without --refresh: for new code, a decision or an old proof."""
    if stored is None:
        return False
    if stored.result.proof and has_expired(stored, moment):
        return True
    then, now = stored.basis, facts.basis
    if any(review.decision != "approval" for review in facts.reviews):
        return then != now
    return has_other_code(then, now)


def has_other_code(then: Basis, now: Basis) -> bool:
    return (then.build, then.packaging) != (now.build, now.packaging)


def why_unpublishable(stored: StoredResult, facts: Facts, now: datetime) -> str | None:
    """The package's directory is checked where whole files are submitted, so a change there is no reason."""
    if stored.cited or has_expired(stored, now):
        return "its stored result is unfinished or has expired"
    if not (stored.result.evidence_digest or "").startswith(facts.stated_digest):
        return "the ticket or the latest build has changed since it was decided"
    if stored.result.stream != facts.stream:
        return "it was decided for another release stream"
    return None


def method_digest(settings: dict[str, object]) -> str:
    """The settings, the model and the agent's own code, which includes the prompt."""
    return digest_of(settings, _code_digest())


@cache
def _code_digest() -> str:
    digest = hashlib.sha256()
    for folder in _DECIDING_CODE:
        for path in sorted((Path(cve_agent.__file__).parents[1] / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
