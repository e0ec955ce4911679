import pytest

from cve_agent.base.errors import InputError
from cve_agent.reporting.evaluation.ticket_list import MAX_TICKETS, read_ticket_list


def read(tmp_path, data):
    (tmp_path / "list.txt").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_ticket_list(tmp_path / "list.txt", "HUM")


def test_a_list_as_people_keep_it(tmp_path):
    lines = [
        "\ufeffHUM-7",
        "# March, 12 tickets",
        "",
        "  hum-8\t# see 99",
        "9",
        "https://jira.example.test/browse/HUM-10?focusedId=5#comment-5",
        '"HUM-11",OTHER-12;',
        "HUM-13#backported by hand",
        "007",
        "HUM-7",
    ]
    keys = ["HUM-7", "HUM-8", "HUM-9", "HUM-10", "HUM-11", "OTHER-12", "HUM-13"]
    assert read(tmp_path, "\r\n".join(lines)) == keys


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("HUM-1\nnext week\n", "line 2: 'next' is not a ticket key"),
        ("HUM-1 2026\n", "line 1: a bare number needs a line of its own"),
        ("1,234\n", "a bare number"),
        ("../HUM-1\n", "not a ticket key"),
        ("# nothing yet\n", "names no ticket"),
        ("HUM-1\n".encode("utf-16"), "save it as UTF-8"),
        pytest.param("\n".join(map(str, range(MAX_TICKETS + 1))), "at most 5000", id="too many"),
        pytest.param("#" * (2**20 + 1), "1 MiB", id="too large"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, data)
