import base64
import shutil

from tests.support.distribution import flawed

LAST = "    at *= 2;\n    return data[at];\n"
RELEASED = flawed("glyph").replace(LAST, "    at = at + at;\n    return *(data + at);\n")
FINISHED = RELEASED.replace("    return", "    if (at >= size)\n        return -1;\n    return")


def test_a_ticket_is_finished_by_hand_and_joins_its_group(distro, agent, run, sweep, store, tmp_path):
    distro.package(files={"src/glyph.c": RELEASED})
    distro.backportable("HUM-1")
    distro.backportable("HUM-2", part="kern")
    work = tmp_path / "work"

    assert run("HUM-1", "--hand-off", work)["status"] == "needs_human"
    assert "run HUM-1 --hand-back" in (work / "HAND-OFF.md").read_text()
    assert "    int read_glyph(const char *data, int size)\n" in (work / "HAND-OFF.md").read_text()

    (work / "src/glyph.c.rej").unlink()
    (work / "src/glyph.c").write_text(FINISHED.replace("size)\n        ret", "limit_of(data))\n        ret"))
    refused = run("HUM-1", "--hand-back", work, "--submit-mr")
    assert "limit_of" in refused["summary"] and store.adaptation("HUM-1") is None

    (work / "src/glyph.c").write_text(FINISHED)
    other = agent("run", "HUM-2", *distro.arguments(), "--hand-back", work)
    assert other.exit_code == 2 and "has no fix to finish" in other.stderr
    assert run("HUM-1", "--hand-back", work)["backport"]["patches"][0]["adapted_by"]

    shutil.rmtree(work)
    sweep("--group", "--submit-mr", "--refresh")

    (item,) = distro.workqueue.of("HUM-1")
    files = b"".join(base64.b64decode(action["content"]) for action in item["file_actions"])
    assert item["tickets"] == ["HUM-1", "HUM-2"] and "adapted it by hand" in item["mr_description"]
    assert b"+        return -1;\n     return *(data + at);" in files


def test_a_rejected_change_is_reworked_by_hand(distro, run, review, queue, tmp_path):
    distro.backportable("HUM-1")
    run("HUM-1")
    review("HUM-1", "--reject", "Callers expect 0")
    run("HUM-1", "--hand-off", tmp_path / "work")
    source = tmp_path / "work/src/glyph.c"
    source.write_text(source.read_text().replace("return -1", "return 0"))

    run("HUM-1", "--hand-back", tmp_path / "work")

    assert "work was handed back" in queue()["HUM-1"]["notes"][0]
    review("HUM-1", "--approve")
    (item,) = distro.workqueue.of("HUM-1")
    assert any(
        b"+        return 0;" in base64.b64decode(action["content"]) for action in item["file_actions"]
    )

    distro.merge(item)
    distro.pulp.build("libquill-1.0-3.1.hum1", "02-Mar-2099 08:05")
    merged = run("HUM-1")
    assert merged["status"] == "already_fixed", merged["summary"]
