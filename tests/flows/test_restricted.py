"""An analysis in a comment that only some readers of the ticket may see."""

import json


def test_it_is_acted_on_but_not_repeated(distro, run):
    distro.package()
    distro.ticket("HUM-1", f"{distro.fix()} (planted remark)", assessment="AFFECTED - planted reason")
    (analysis,) = distro.jira.issues["HUM-1"]["comments"]
    assert "planted" in json.dumps(run("HUM-1"))

    analysis["visibility"] = {"type": "group", "value": "staff"}
    result = run("HUM-1", "--post-comment", "--submit-mr")
    assert result["status"] == "needs_change"
    assert "in a restricted comment" in " ".join(result["backport"]["caveats"])
    _, recommendation = distro.jira.issues["HUM-1"]["comments"]
    (item,) = distro.workqueue.items.values()
    assert "planted" not in json.dumps([result, recommendation, item])
