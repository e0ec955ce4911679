from datetime import UTC, datetime

import pytest

from cve_agent.base.errors import InputError
from cve_agent.base.identifiers import ticket_key
from cve_agent.base.moments import parse_moment


@pytest.mark.parametrize(
    "typed", ["HUM-12", " hum-12\r", "12", "https://jira.example.test/browse/HUM-12?x=1"]
)
def test_ticket_keys_as_people_type_them(typed):
    assert ticket_key(typed, "HUM") == "HUM-12"


@pytest.mark.parametrize("typed", ["", "HUM-", "../HUM-1", "HUM-1 OR 1=1", "\u0661\u0662"])
def test_anything_else_is_no_key(typed):
    with pytest.raises(InputError, match="not a ticket key"):
        ticket_key(typed, "HUM")


@pytest.mark.parametrize(
    "typed",
    [
        "2026-03-04T10:15:00.000+0100",
        "2026-03-04 09:15",
        "2026/03/04 09:15 UTC",
        "04-Mar-2026 09:15",
        "March 4, 2026 9:15 AM",
        "Wed, 04 Mar 2026 04:15:00 -0500",
    ],
)
def test_date_spellings_mean_one_moment(typed):
    assert parse_moment(typed) == datetime(2026, 3, 4, 9, 15, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["03/04/2026", "March 2026", "4 March", "2026-03-04 10:15 IST", "soon"])
def test_an_ambiguous_date_is_refused(typed):
    with pytest.raises(ValueError, match="write it like"):
        parse_moment(typed)
