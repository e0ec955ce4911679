import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.services.feeds.items import Skips
from cve_agent.services.feeds.kev import fetch_catalogue
from cve_agent.services.feeds.settings import FeedSettings
from cve_agent.services.tickets.jira_api import JiraApi
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.workqueue.client import Workqueue
from cve_agent.services.workqueue.settings import WorkqueueSettings
from tests.support.server import ENDLESS_BODY, Trickle

# Quick enough to earn time, where a reply can.
STEADY = Trickle(ENDLESS_BODY.start, b" " * 4096, times=200)


@pytest.mark.parametrize(
    ("ask", "reply"),
    [
        (lambda url: JiraApi(JiraSettings(url=url, timeout=0.2), user="u", token="t").myself, STEADY),
        (lambda url: Workqueue(WorkqueueSettings(url=url, timeout=0.2), "t").whoami(), STEADY),
        (lambda url: fetch_catalogue(FeedSettings(kev_url=url, timeout=0.2), Skips()), ENDLESS_BODY),
    ],
    ids=["jira", "workqueue", "feeds"],
)
def test_a_timeout_setting_bounds_the_whole_request(server, ask, reply):
    server.route("GET", ".*", reply)
    with pytest.raises(CollectionError, match="timed out") as caught:
        ask(server.url)
    assert caught.value.retryable
