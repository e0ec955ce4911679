import pytest

from cve_agent.services.forges.links import find_links
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.tickets.analysis import find_analysis
from cve_agent.services.tickets.markup import body_text
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.ticket import Comment

A, B = (f"https://gitlab.com/acme/quill/-/commit/{pair * 20}" for pair in ("a1", "b2"))
BLOCK = "Hummingbird SRPM version: 1.0\nASSESSMENT: AFFECTED"


def node(kind, *content, **attributes):
    children = [text(child) if isinstance(child, str) else child for child in content]
    return {"type": kind, "attrs": attributes, "content": children}


def text(words, *marks):
    return {"type": "text", "text": words, "marks": list(marks)}


def line(*content):
    return node("paragraph", *content)


def doc(*content):
    return node("doc", *content)


def links_in(body):
    return [link.url for link in find_links(body_text(body), ForgeSettings())]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (
            node(
                "taskList",
                node("taskItem", "one", state="DONE"),
                node("taskList", node("taskItem", "two", state="TODO")),
            ),
            "- [x] one\n  - [ ] two",
        ),
        (
            node("decisionList", *(node("decisionItem", x, state="DECIDED") for x in "ab")),
            "- [decided] a\n- [decided] b",
        ),
        (
            node(
                "orderedList",
                node("listItem", line("a"), node("bulletList", node("listItem", line("b")))),
                order=3,
            ),
            "3. a\n   - b",
        ),
        (
            node(
                "table",
                *(
                    node("tableRow", *(node("tableCell", line(x)) for x in row))
                    for row in (["a", "b"], ["", "c"])
                ),
            ),
            "| a | b |\n|  | c |",
        ),
        (node("blockquote", line("a"), line("b", node("hardBreak"), "c")), "> a\n> b\n> c"),
        (node("expand", line("a"), title="Outdated"), "Outdated\na"),
        (node("panel", line("a"), panelType="error"), "[error]\na"),
        (node("future", node("futureItem", "a"), node("futureItem", "b")), "a\nb"),
        (line("is ", text("not", node("strike")), " affected"), "is [struck out: not] affected"),
        (line("2", text("32", node("subsup", type="sup"))), "2[superscript: 32]"),
        (line("un", text("safe", node("strong"))), "unsafe"),
        (line(node("emoji", shortName=":x:"), node("status", text="WRONG")), ":x:[WRONG]"),
        (line("on ", node("date", timestamp="86400000")), "on 1970-01-02"),
    ],
)
def test_rich_text_keeps_its_boundaries_and_meaning(block, expected):
    assert body_text(doc(block)) == expected


def test_a_link_does_not_run_into_its_neighbours():
    assert links_in(doc(line(node("inlineCard", url=A), text(B, node("link", href=B)), "added"))) == [A, B]


@pytest.mark.parametrize(
    "body",
    [
        doc(line(text(A, node("strike")), " ", B)),
        doc(line(text("this] one", node("strike"), node("link", href=A)), B)),
        f"Fix: -{A}- {B}",
        f"* -Fix: [this|{A}]-\r\n* {B}",
        f"Fix:{{-}}{A}{{-}} {B}",
    ],
)
def test_a_struck_out_link_is_not_found(body):
    assert links_in(body) == [B]


@pytest.mark.parametrize(
    "body",
    [
        f"{A} and {B}",
        "Built with -O2 -fno-common --enable-x - a well-known, long-lived flag\n----",
        "{noformat}\n-not- {quote}x{quote}\nbq. y\n{noformat}",
        "{code:c}\n-i-\n{code}",
    ],
)
def test_wiki_text_without_marks_is_unchanged(body):
    assert body_text(body) == body


def test_wiki_marks():
    assert body_text("It is -not- affected.\nbq. said") == "It is [struck out: not] affected.\n> said"


@pytest.mark.parametrize(
    ("body", "asserted"),
    [
        (doc(node("bulletList", node("listItem", node("codeBlock", BLOCK)))), True),
        (doc(node("blockquote", node("codeBlock", BLOCK))), False),
        (f"{{quote}}{{noformat}}\n{BLOCK}\n{{noformat}}{{quote}}", False),
    ],
)
def test_a_quoted_analysis_asserts_nothing(body, asserted):
    analysis = find_analysis([Comment(body=body_text(body))])
    assert analysis.asserts_affected(JiraSettings().affected_pattern) == asserted
