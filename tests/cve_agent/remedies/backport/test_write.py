"""Faults are injected at each call that changes the disk, in a forked child where they end the process."""

import errno
import json
import os
import signal
from itertools import count

import pytest

from cve_agent.base.errors import AgentError
from cve_agent.remedies.backport.write import prepare_and_write
from cve_agent.result import FileAction, InvestigationResult
from cve_agent.services.packaging.local import checkout_of
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.faults import disturb, was_ended
from tests.support.packages import files_below

SPEC, PATCH, METADATA = "rpms/q/q.spec", "rpms/q/a.patch", "metadata/q.json"
BEFORE = {SPEC: b"Name: q\n", "rpms/q/sources": b"pins\n", METADATA: b"clean\n"}
AFTER = BEFORE | {SPEC: b"Name: q\nPatch: a.patch\n", PATCH: b"patch", METADATA: b"clean\nmodified\n"}


def package(root):
    for name, data in BEFORE.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def result(*actions):
    change = {"file_actions": list(actions), "commit_message": "Fix"} if actions else {}
    return InvestigationResult(
        ticket=None, package="q", cves=[], status="needs_change", confidence="high", summary="", **change
    )


def add_patch(checkout):
    spec = (checkout.directory / "q.spec").read_bytes()
    if b"a.patch" in spec:
        return result()
    return result(
        FileAction.of("update", METADATA, checkout.metadata + b"modified\n"),
        FileAction.of("update", SPEC, spec + b"Patch: a.patch\n"),
        FileAction.of("create", PATCH, b"patch"),
    )


def write(root, prepare=add_patch):
    return prepare_and_write(lambda: checkout_of(root / "rpms/q", PackagingSettings()), prepare)


def append(path, data=b"# mine\n"):
    with path.open("ab") as file:
        file.write(data)


def save_by_rename(path):
    path.with_name("saving").write_bytes(path.read_bytes() + b"# mine\n")
    os.rename(path.with_name("saving"), path)  # noqa: PTH104


def signalled(root, step, number, prepare=add_patch, **options):
    return was_ended(lambda: write(root, prepare), step, number, **options)


def test_modes_and_links_are_kept(tmp_path):
    package(tmp_path)
    for name, target in ((SPEC, "q.spec.in"), (METADATA, "../shared.json")):
        (tmp_path / name).rename((tmp_path / name).parent / target)
        (tmp_path / name).symlink_to(target)
        (tmp_path / name).chmod(0o640)

    write(tmp_path)

    for name in (SPEC, METADATA):
        path = tmp_path / name
        assert (path.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (
            True,
            AFTER[name],
            0o640,
        )
    assert len(files_below(tmp_path)) == len(AFTER)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signal_waits_until_the_change_is_whole(tmp_path, name):
    for step in count():
        root = package(tmp_path / str(step))
        was_signalled = signalled(root, step, signal.Signals[name])
        assert files_below(root) == AFTER
        if not was_signalled:
            break
    assert step > 10


def test_after_a_kill_the_package_builds_and_the_next_run_tidies_up(tmp_path):
    ends = []
    for step in count():
        root = package(tmp_path / str(step))
        if not signalled(root, step, signal.SIGKILL):
            break
        left = files_below(root)
        ends.append(AFTER if left[SPEC] == AFTER[SPEC] else BEFORE)
        assert all(left[name] == data for name, data in ends[-1].items() if name != METADATA)
        # The recovery is killed too, later each time.
        for again in count():
            if not signalled(root, again, signal.SIGKILL, lambda _: result()):
                break
        assert files_below(root) == ends[-1]
        write(root)
        assert files_below(root) == AFTER
    assert BEFORE in ends and AFTER in ends


@pytest.mark.parametrize(
    ("renames", "edited", "rest"),
    [(1, SPEC, BEFORE), (1, PATCH, BEFORE), (2, SPEC, AFTER), (2, PATCH, AFTER), (2, METADATA, AFTER)],
)
def test_recovery_keeps_what_was_edited_since_the_kill(tmp_path, renames, edited, rest):
    assert signalled(package(tmp_path), renames, signal.SIGKILL, calls=["replace"])
    append(tmp_path / edited)
    mine = (tmp_path / edited).read_bytes()

    write(tmp_path, lambda _: result())

    assert files_below(tmp_path) == rest | {edited: mine}


def test_a_spec_that_was_restored_after_the_kill_undoes_the_rest(tmp_path):
    assert signalled(package(tmp_path), 2, signal.SIGKILL, calls=["replace"])
    (tmp_path / SPEC).write_bytes(BEFORE[SPEC])

    write(tmp_path, lambda _: result())

    assert files_below(tmp_path) == BEFORE


@pytest.mark.parametrize("text", ['[["rpms/q/q.s', "7", "[[1, 2, 3]]", '[["../other", null, "DIGEST"]]'])
def test_a_damaged_or_foreign_journal_touches_nothing(tmp_path, text):
    root = package(tmp_path / "root")
    (tmp_path / "other").write_bytes(b"")
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    (root / "rpms/q/.cve-agent-write.json").write_text(text.replace('"DIGEST"', json.dumps(empty)))

    write(root)

    assert files_below(root) == AFTER and (tmp_path / "other").exists()


def test_a_full_disk_at_any_step_is_told_truly(tmp_path):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    messages = set()
    for step in count():
        root = package(tmp_path / str(step))
        with pytest.MonkeyPatch.context() as patch:
            happened = disturb(patch, step, full)
            try:
                write(root)
            except AgentError as error:
                message = str(error).split(":")[0]
        if not happened:
            break
        messages.add(message)
        if message == "nothing was written":
            assert files_below(root) == BEFORE
        write(root)
        assert files_below(root) == AFTER
    assert messages == {"nothing was written", "run it again to finish or undo the write"}


@pytest.mark.parametrize("edit", [append, save_by_rename])
@pytest.mark.parametrize("name", list(BEFORE))
def test_an_edit_during_preparation_is_prepared_for(tmp_path, name, edit):
    seen = []

    def prepare(checkout):
        seen.append(files_below(tmp_path))
        prepared = add_patch(checkout)
        if len(seen) == 1:
            edit(tmp_path / name)
        return prepared

    write(package(tmp_path), prepare)

    assert seen == [BEFORE, BEFORE | {name: BEFORE[name] + b"# mine\n"}]
    assert files_below(tmp_path) == AFTER | {name: AFTER[name].replace(b"\n", b"\n# mine\n", 1)}


@pytest.mark.parametrize(
    ("edit", "calls"), [(append, ["replace", "fsync", "fchmod"]), (save_by_rename, ["fsync", "fchmod"])]
)
@pytest.mark.parametrize("name", [SPEC, METADATA])
def test_an_edit_at_any_step_of_the_write_survives(tmp_path, name, edit, calls):
    for step in count():
        root = package(tmp_path / str(step))
        with pytest.MonkeyPatch.context() as patch:
            happened = disturb(patch, step, lambda root=root: edit(root / name), calls)
            write(root)
        if not happened:
            break
        files = files_below(root)
        assert b"# mine\n" in files[name]
        assert files | {name: files[name].replace(b"# mine\n", b"")} == AFTER
    assert step > 5


def test_a_package_that_keeps_changing_is_refused(tmp_path):
    def prepare(checkout):
        append(tmp_path / SPEC)
        return add_patch(checkout)

    with pytest.raises(AgentError, match=r"nothing was written: .* keeps changing"):
        write(package(tmp_path), prepare)

    assert files_below(tmp_path) == BEFORE | {SPEC: BEFORE[SPEC] + b"# mine\n" * 3}


def test_a_file_of_the_new_patchs_name_is_never_replaced(tmp_path):
    (package(tmp_path) / PATCH).write_bytes(b"patch")

    with pytest.raises(AgentError, match="nothing was written"):
        write(tmp_path)

    assert files_below(tmp_path) == BEFORE | {PATCH: b"patch"}
