import io
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cve_agent.base.errors import CollectionError
from cve_agent.services.feeds import json_stream, json_text
from cve_agent.services.feeds.items import Item

TEXTS = st.text(max_size=40) | st.text('\\"[]{},')


def read(file):
    return [each for each in json_stream.items(file) if isinstance(each, Item)]


@given(
    st.lists(
        st.recursive(
            st.integers() | st.floats(-1e9, 1e9) | TEXTS | st.none(),
            lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
            max_leaves=8,
        )
    ),
    st.integers(1, 30),
)
def test_streaming_reads_what_json_reads_wherever_a_read_ends(values, size):
    class Trickle(io.StringIO):
        def read(self, _):
            return super().read(size)

    text = json.dumps({"before": [1], "data": values, "after": 2}, indent=1)
    assert [each.value for each in read(Trickle(text))] == values


def test_a_document_that_is_cut_anywhere_is_refused_even_after_a_whole_one():
    for second in ('{"data": [{"a": "}]\\\\"}, 1.5, true], "b": {}}', '"a}"', "[null]"):
        for end in range(1, len(second)):
            with pytest.raises(CollectionError, match="damaged"):
                read(io.StringIO("{}\n" + second[:end]))


def test_damage_is_placed_without_quoting_the_file():
    with pytest.raises(CollectionError, match=r"at line 301: expecting value$"):
        read(io.StringIO("[" + f'"{"x" * 999}",\n' * 300 + '{"a": planted\n}\n]'))


HUGE = {
    "text": '"' + ("x" * 76 + '\\"]') * 100_000 + '"',
    "wide text": '"\U0001f41b' + "x" * 1_100_000 + '"',
    "number": "1" * 8_000_000,
    "key": '{"' + "k" * 8_000_000 + '": 1}',
    "values": "[" + "0," * 1_100_000 + "0]",
    "lists": "[" + "[]," * 300_000 + "0]",
    "levels": "[" * 5000 + "]" * 5000,
}


@pytest.mark.parametrize(
    ("around", "shape"),
    [*(("[@, 7]", shape) for shape in HUGE), ('{"other": @, "data": [7]}', "lists"), ("@\n7", "key")],
)
def test_what_is_too_large_is_passed_over_without_being_held(monkeypatch, around, shape):
    monkeypatch.setattr(json_text, "MAX_RECORD_CHARACTERS", 2_500_000)
    file = io.StringIO(around.replace("@", HUGE[shape]))
    tracemalloc.start()
    try:
        found, peak = read(file), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sorted((bool(each.problem), each.value == 7) for each in found) == [(False, True), (True, False)]
    assert peak < 7_000_000


def test_the_limit_is_for_a_whole_record_and_not_for_the_file(monkeypatch):
    monkeypatch.setattr(json_text, "MAX_RECORD_CHARACTERS", 10_000)
    record = {f"k{number}": "x" * 999 for number in range(12)}
    found = read(io.StringIO(json.dumps(record) + json.dumps({"data": list(record.values())})))
    assert [bool(each.problem) for each in found] == [True] + [False] * 12
