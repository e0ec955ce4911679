from types import SimpleNamespace

from cve_agent.reporting.dashboard.board import open_board
from cve_agent.result import Priority
from cve_agent.services.store.store import TicketStore
from cve_agent.services.tickets.interface import QueueEntry
from cve_agent.triage.priority import most_urgent_first


def test_a_ticket_with_an_unscored_cve_stands_where_a_sweep_takes_it():
    scores = {"CVE-2099-1001": 0.3, "CVE-2099-1002": 0.1}
    known = {cve: Priority(cve=cve, priority=score) for cve, score in scores.items()}
    entries = [
        QueueEntry("HUM-1", "eligible", ("CVE-2099-1001",)),
        QueueEntry("HUM-2", "eligible", ("CVE-2099-1002", "CVE-2099-1003")),
    ]
    tickets = SimpleNamespace(queue=lambda: entries)

    with open_board(tickets, TicketStore("jira", None), None, lambda _: known) as board:
        listed = [(item.ticket, item.priority) for item in board.report.tickets]

    assert listed == [("HUM-2", 0.5), ("HUM-1", 0.3)]
    assert [entry.key for entry in most_urgent_first(entries, known)] == ["HUM-2", "HUM-1"]
