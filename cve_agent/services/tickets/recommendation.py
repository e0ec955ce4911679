"""How the agent's own comment is told from the others on a ticket."""

import re

from cve_agent.services.tickets.ticket import Comment

HEADING = "RECOMMENDATION:"
MARK = re.compile(r"cve-agent recommendation (?P<recommendation>\w+) evidence (?P<evidence>[\w.]+)")


def is_recommendation(comment: Comment) -> bool:
    """Such a comment is never evidence, whichever account posted it."""
    return HEADING in comment.body[:40] and MARK.search(comment.body) is not None
