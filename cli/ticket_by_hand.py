"""--hand-off and --hand-back for a ticket. The work tree is on this machine, so no flow sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from blocks.services import Services, in_stream_of
from cli.by_hand import hand_back_command, has_work, offer, returned, with_next_step
from cve_agent.base.errors import InputError
from cve_agent.base.logs import log_scope
from cve_agent.decisions import verdicts
from cve_agent.decisions.facts import subject_in
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.manual.hand_back import require_same_package
from cve_agent.remedies.backport.manual.record import WorkTree
from cve_agent.remedies.backport.outcome import Declined, Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.remedies.backport.requested import identity_of
from cve_agent.result import InvestigationResult
from cve_agent.services.tickets.ticket import Embargoed
from tasks.fixes import request_for


@contextmanager
def _decided(services: Services, key: str) -> Iterator[tuple[Services, PackageSource, Request]]:
    """The ticket's package as it is now, and the fix of its latest result."""
    try:
        subject = subject_in(services.tickets.ticket(key))
    except Embargoed:
        raise InputError(f"{key} is embargoed, so the agent does not work on it") from None
    stored = services.store.result(key)
    with in_stream_of(subject) as view:
        if not (stored and stored.patches and view.lane):
            raise InputError(
                f"{key} has no fix to finish: `run {key}` must find the package affected, and know its fix"
            )
        with (
            log_scope(key, subject.package),
            view.packaging.checkout(view.lane.package) as checkout,
            PackageSource(checkout, view.settings.build, view.settings.source) as source,
        ):
            yield view, source, request_for(key, subject, stored.patches)


def hand_off_ticket(services: Services, key: str, result: InvestigationResult, directory: Path) -> None:
    if result.review and result.review.decision == "rejection" and (stored := services.store.result(key)):
        # The rejected change is where a person starts from.
        result = stored.result
    if not has_work(result):
        return
    config, workspace, blocks = services.origin
    flags = {"--hand-back": directory, "--workspace": workspace, "--config": config, "--blocks": blocks}
    command = hand_back_command(["run", key], flags, "--submit-mr")
    with _decided(services, key) as (_, source, request):
        offer(source, replace(request, adaptation=None), result, directory, command)


def hand_back_ticket(services: Services, key: str, directory: Path) -> InvestigationResult | None:
    """Keeps the work for the ticket's runs. If it fails a check, gives that result and keeps nothing."""
    tree = WorkTree(directory.resolve())
    record = tree.record()
    with _decided(services, key) as (view, source, request):
        if set(record.cves) != set(request.cves):
            raise InputError(f"{tree.path} was handed off for {', '.join(record.cves)}, and not {key}")
        adaptation = returned(tree, record, source.checkout.directory, view.settings).adaptation
        assert adaptation
        request = replace(request, adaptation=adaptation)
        require_same_package(tree, record, source, request)
        if adaptation.of != identity_of(request.fixes):
            raise InputError(f"{tree.path} was handed off for another fix than {key} has now; hand off again")
        outcome = prepare(source, request)
    if isinstance(outcome, Declined):
        stored = services.store.result(key)
        assert stored
        return with_next_step(verdicts.not_taken_back(stored.result, outcome), tree)
    services.store.keep_adaptation(key, adaptation)
    return None
