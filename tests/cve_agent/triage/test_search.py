import pytest
import sqlalchemy as sa

from cve_agent.base.errors import AgentError, CollectionError, InputError
from cve_agent.services.feeds.kev import parse_kev
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv
from cve_agent.triage import tables
from cve_agent.triage.embedding.interface import chunk_spans
from cve_agent.triage.progress import unwatched
from cve_agent.triage.search import Searcher
from cve_agent.triage.update import embed_new
from tests.support.feeds import kev_entry, nvd_item, osv_record
from tests.support.knowledge import MEANINGS, embedding_model
from tests.support.server import Reply

A, B, C, D = (f"CVE-2099-000{number}" for number in range(1, 5))


def put(store, texts, **facts):
    store.put([parse_nvd(nvd_item(cve, text, **facts)) for cve, text in texts.items()])


def search(context, text, *arguments):
    return Searcher(context.store, context.settings).search(text, *arguments)


def found(*arguments):
    return [hit.cve for hit in search(*arguments).results]


@pytest.fixture
def local(context, tmp_path, store):
    put(store, {A: "An overflow in the parser.", B: "A default password.", C: "A crash on reload."})
    return context(embedding=embedding_model(tmp_path / "model"))


@pytest.fixture
def ollama(server):
    def embeddings(request):
        texts = enumerate(request.json()["input"])
        rows = [
            {"index": index, "embedding": [0.01, *(sum(map(text.count, group)) for group in MEANINGS)]}
            for index, text in texts
        ]
        return Reply(body={"data": rows[::-1]})

    server.route("POST", "/v1/embeddings", embeddings)
    return {"provider": "openai", "base_url": f"{server.url}/v1"}


def test_an_exact_id_comes_first(both_databases, context, store):
    put(store, {A: "A small leak."}, score=1.0, age=900)
    put(store, {B: f"An overflow, from an incomplete fix of {A}."})
    store.put([parse_osv(osv_record("GHSA-aaaa-bbbb-cccc", C))])
    assert found(context(), f"overflow {A.lower()}") == [A, B]
    assert found(context(), "overflow ghsa-aaaa-bbbb-cccc") == [C, B]
    unknown = search(context(), D)
    assert (unknown.results, unknown.notes) == ([], [f"{D} is not in the knowledge base"])


def test_equal_matches_are_ordered_by_severity_recency_and_exploitation(both_databases, context, store):
    put(store, {A: "An overflow.", D: "An overflow."}, score=5.0, age=900)
    put(store, {B: "An overflow."}, score=7.0, age=900)
    put(store, {C: "An overflow."}, score=5.0, age=1)
    assert found(context(), "overflows") == [C, B, A, D]
    put(store, {D: "An overflow."}, score=5.0, age=900, cisaExploitAdd="2020-01-01")
    assert found(context(), "overflows") == [C, D, B, A]


def test_twice_the_limit_is_fetched_for_re_ranking(context, store):
    put(store, {A: "An overflow in one place."}, score=1.0, age=900)
    put(store, {B: "An overflow in one other place."}, score=7.0, age=1)
    put(store, {C: "An overflow in just one other place."}, age=1, cisaExploitAdd="2020-01-01")
    assert found(context(), "overflow", 1) == [B]
    assert found(context(), "overflow", 2)[0] == C


def test_the_product_counts_for_more_than_the_flaw(both_databases, context, store):
    put(store, {A: "An overflow, a deep overflow."}, product="blotter")
    put(store, {B: "It can be made to run code."}, product="quill")
    assert found(context(), "quill overflow") == [B, A]


def test_an_old_entry_is_found_among_many_with_the_same_words(both_databases, context, store):
    put(store, {A: "Cross-site scripting in lib/upload.php."})
    store.put([parse_kev(kev_entry(B, "An upload fails.", product="Upload"))])
    put(
        store,
        {f"CVE-2098-{n:04}": ("An upload fails.", "Cross-site scripting.")[n % 2] for n in range(1300)},
        score=2,
    )
    assert found(context(), "upload xss")[0] == A
    assert found(context(), "upload")[0] == B


def test_a_short_name_finds_the_package(both_databases, context, store):
    put(store, {A: "Libquill crashes.", B: "Blotter2 crashes."})
    assert (found(context(), "quill"), found(context(), "blotter")) == ([A], [B])
    assert search(context(), "quill nib").absent_words == ["nib"]


def test_replaced_and_rejected_text_is_not_found(both_databases, context, store):
    put(store, {A: "An overflow.", B: "An overflow."})
    put(store, {A: "A crash."})
    put(store, {B: "An overflow."}, vulnStatus="Rejected")
    assert (found(context(), "overflow"), found(context(), "crash")) == ([], [A])
    assert search(context(), B).results[0].withdrawn


def test_query_syntax_is_only_text(both_databases, context, store):
    put(store, {A: "An overflow."})
    for text in (
        '"overflow',
        "overflow NOT NEAR(",
        "text: -overflow*",
        "overflow'; --",
        "\0overflow \udc80 \u0130\u00b2",
    ):
        assert found(context(), text) == [A]
    for text in (" ", "x" * 20_001):
        with pytest.raises(InputError):
            search(context(), text)


def test_meaning_finds_what_keywords_cannot(both_databases, local):
    assert (embed_new(local, unwatched), embed_new(local, unwatched)) == (3, 0)
    assert found(local, "credential", 5, "keyword") == []
    assert found(local, "credential", 5, "semantic") == found(local, "credential") == [B]
    assert found(local, "tls") == []


def test_keywords_work_while_embedding_lags(both_databases, local, store):
    early = search(local, "password")
    assert (early.mode, early.results[0].cve) == ("keyword", B)
    with pytest.raises(InputError, match="nothing is embedded"):
        search(local, "password", 5, "semantic")
    embed_new(local, unwatched)
    put(store, {D: "An expired certificate.", B: "A traversal."})
    lagging = search(local, "certificate")
    assert (lagging.mode, lagging.results[0].cve) == ("hybrid", D)
    assert any("not embedded yet" in note for note in lagging.notes)
    assert found(local, "credential") == []
    assert embed_new(local, unwatched) == 2
    assert (found(local, "tls"), found(local, "escape")) == ([D], [B])


def test_another_model_re_embeds_and_never_meets_the_old_vectors(both_databases, local, context, tmp_path):
    embed_new(local, unwatched)
    # The same width, with each meaning on another axis: only its identity tells it apart.
    changed = context(embedding=embedding_model(tmp_path / "other", MEANINGS[::-1]))
    waiting = search(changed, "credential")
    assert (waiting.mode, waiting.results) == ("keyword", [])
    assert embed_new(changed, unwatched) == 3
    assert found(changed, "credential") == [B]
    assert search(local, "credential").mode == "keyword"
    assert len(list(local.store.folder.glob("*.faiss"))) == 1


def test_a_model_that_does_not_work_costs_no_vectors(local, context, tmp_path, server, ollama):
    embed_new(local, unwatched)
    server.route("POST", "/v1/embeddings", Reply(body={"data": []}))
    for embedding in (ollama, {"name": str(tmp_path)}, {"name": "example/absent"}):
        with pytest.raises(AgentError, match="embedding"):
            embed_new(context(embedding=embedding), unwatched)
    assert found(local, "credential") == [B]


def test_a_lost_or_cut_index_file_is_rebuilt(local):
    embed_new(local, unwatched)
    for damage in (lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:50])):
        damage(next(local.store.folder.glob("*.faiss")))
        assert found(local, "credential") == [B]


@pytest.mark.parametrize(
    ("length", "spans"),
    [(0, [(0, 0)]), (512, [(0, 512)]), (513, [(0, 512), (462, 513)]), (974, [(0, 512), (462, 974)])],
)
def test_chunks_have_512_tokens_and_overlap_by_50(length, spans):
    assert [(span.start, span.stop) for span in chunk_spans(length, 512)] == spans


@pytest.mark.parametrize(("window", "chunks"), [(None, 5), (8192, 3)])
def test_the_end_of_a_long_text_is_embedded_too(context, store, tmp_path, window, chunks):
    put(store, {A: "overflow " * 980 + "password " * 80})
    windowed = context(embedding=embedding_model(tmp_path / "model") | {"window": window})
    embed_new(windowed, unwatched)
    with store.database.read() as connection:
        assert connection.scalar(sa.select(sa.func.count(tables.chunks.c.id))) == chunks
    assert found(windowed, "credential") == [A]


def test_nomic_through_ollama_gets_its_prefixes_and_nothing_embargoed(local, context, store, server, ollama):
    put(store, {D: f"Related to {A}: a secret traversal."})
    remote = context(embedding=ollama, embargoed=[A])
    assert embed_new(remote, unwatched) == 2
    assert found(remote, "credential") == [B]
    assert search(remote, f"{A} secret").mode == "keyword"
    bodies = [request.json() for request in server.requests]
    assert {body["model"] for body in bodies} == {"nomic-embed-text"}
    sent = [text for body in bodies for text in body["input"]]
    assert sent[-1] == "search_query: credential" and sent[-2].startswith("search_document: ")
    assert not any(word in text for text in sent for word in (A, "parser", "secret"))


def test_embedding_goes_on_after_an_outage(context, store, server, ollama):
    put(store, {f"CVE-2098-{n:04}": "A crash." for n in range(130)})
    remote = context(embedding=ollama)
    server.fail("embeddings", *[server.answer] * 5, Reply(503))
    with pytest.raises(CollectionError):
        embed_new(remote, unwatched)
    assert embed_new(remote, unwatched) == 2
    server.fail("embeddings", Reply(503))
    report = search(remote, "crash")
    assert (report.mode, len(report.results)) == ("keyword", 10)
