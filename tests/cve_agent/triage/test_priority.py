from datetime import date, timedelta

import pytest

from cve_agent.triage.priority import prioritise

TODAY = date(2026, 6, 1)


def score(age=0, **changes):
    facts = {"cvss": 10, "exploited": True, "published": TODAY - timedelta(age), "attack_vector": "network"}
    return prioritise("CVE-2099-0001", today=TODAY, **facts | changes)


def test_the_formula():
    result = score(73, cvss=7.5, exploited=False, attack_vector="local", epss=0.9)
    assert result.priority == pytest.approx(0.75 * 0.4 + 0 * 0.3 + 0.8 * 0.2 + 0.65 * 0.1)
    assert (result.unknown, result.epss) == ([], 0.9)
    assert score().priority == 1


@pytest.mark.parametrize(("age", "recency"), [(-3, 1), (0, 1), (364, 1 / 365), (365, 0), (900, 0)])
def test_recency_falls_to_zero_over_a_year(age, recency):
    assert score(age).recency == pytest.approx(recency, abs=1e-6)


def test_unknown_is_named_and_ranks_above_harmless():
    unknown = score(cvss=None, exploited=None)
    assert unknown.unknown == ["cvss_normalised", "exploit_known"]
    assert score(cvss=0, exploited=False).priority < unknown.priority < score().priority
    assert score(cvss=0, exploited=False).unknown == []
