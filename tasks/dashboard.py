"""The dashboard in the Prefect UI: one artifact, which each sweep, run and review rewrites."""

import json
import logging
from collections.abc import Iterator
from urllib.parse import quote

from blocks.services import current_services
from cve_agent.base.errors import CollectionError
from cve_agent.base.wording import first_of
from cve_agent.reporting.dashboard.board import Board
from cve_agent.reporting.dashboard.report import HEADINGS, QueueItem
from cve_agent.reporting.fences import fenced
from tasks.markdown import bullets, keep_current, link, page_url, words
from tasks.runs import deployment_of
from tasks.server import keeps_history, ui_url

log = logging.getLogger(f"cve_agent.{__name__}")
QUEUE_PAGE = "queue"
# The UI slows down with a long page.
_PER_GROUP = 40
_DIFF_CHARACTERS = 30_000


def show_queue() -> None:
    """The run's work is done by now, so a tracker that does not answer only leaves the old page."""
    if not keeps_history():
        return
    services = current_services()
    try:
        # In turn, or an older state could be shown last.
        with services.store.turn([QUEUE_PAGE]), services.board() as board:
            keep_current(QUEUE_PAGE, board.report.totals, _page(board))
    except CollectionError as error:
        log.warning("the queue's page was not brought up to date: %s", error)


def queue_link() -> str:
    url = page_url(QUEUE_PAGE)
    return f"**{link('Open the queue', url)}** for what each ticket needs now." if url else ""


def _page(board: Board) -> Iterator[str]:
    report, sharing = board.report, board.sharing()
    yield f"As of {report.as_of:%Y-%m-%d %H:%M} UTC. This page keeps its address; reload it after a review."
    for need, heading in HEADINGS.items():
        if not (items := report.of(need)):
            continue
        yield f"### {heading} ({len(items)})"
        if need in ("waiting", "settled", "undecided"):
            yield "\n".join(map(_line, items[:_PER_GROUP]))
        else:
            for item in items[:_PER_GROUP]:
                yield from _card(item)
                yield from (
                    _change(item, sharing[item.change], board) if need == "approve" and item.change else ()
                )
        if items[_PER_GROUP:]:
            yield f"And {len(items) - _PER_GROUP} less urgent ones, which the `queue` command lists."


def _card(item: QueueItem) -> Iterator[str]:
    yield f"#### {_title(item)}"
    yield " · ".join([*_facts(item), *_links(item)])
    yield words(item.reason)
    yield from [bullets(item.notes + item.evidence)] if item.notes or item.evidence else ()
    yield f"**Next:** {words(item.next_step)}"


def _change(item: QueueItem, keys: list[str], board: Board) -> Iterator[str]:
    assert item.change
    if keys[0] != item.ticket:
        yield f"It shares the change of {keys[0]}."
    elif len(diff := board.diffs[item.change]) > _DIFF_CHARACTERS:
        yield "The change is too long for this page. The page of `queue --html` has it."
    else:
        others = f", which is also for {', '.join(keys[1:])}" if keys[1:] else ""
        yield from (f"<details><summary>The change{others}</summary>", fenced(diff, "diff"), "</details>")


def _line(item: QueueItem) -> str:
    facts = " · ".join([f"**{_title(item)}**", *_facts(item), *_links(item)])
    return f"- {facts}<br>{words(item.reason)} **Next:** {words(item.next_step)}"


def _title(item: QueueItem) -> str:
    subject = ": ".join(filter(None, [item.package, item.title]))
    return f"{link(item.ticket, item.ticket_url)} {words(subject)}".strip()


def _facts(item: QueueItem) -> list[str]:
    priority = [] if item.priority is None else [f"priority {item.priority:.2f}"]
    return [*filter(None, map(words, [first_of(item.cves, 3), item.stream])), *priority, f"age: {item.age}"]


def _links(item: QueueItem) -> list[str]:
    links = {"its run": item.run_url}
    if item.need in ("approve", "confirm"):
        links |= {each: _form("review", tickets=item.pinned, decision=each) for each in ("approve", "reject")}
    if item.need in ("confirm", "by_hand", "failed"):
        links["give a verdict"] = _form("review", tickets=item.pinned)
    if item.need in ("failed", "undecided"):
        links["run it"] = _form("run", key=item.ticket)
    return [link(label, url) for label, url in links.items() if url]


def _form(name: str, **filled: str) -> str | None:
    """The deployment's form, for the same tracker as this run."""
    services = current_services()
    if (deployment := deployment_of(name, services.whole)) is None:
        return None
    # Empty, since null would stand for the deployment's own.
    origin = {key: value or "" for key, value in services.parameters().items()}
    parameters = quote(json.dumps(filled | origin))
    return ui_url(f"deployments/deployment/{deployment}/run?parameters={parameters}")
