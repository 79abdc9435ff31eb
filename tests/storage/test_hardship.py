"""The folder under kills, a full disk, rivals and tight limits. Each runs in other processes."""

import multiprocessing
import os
import random
import shutil
import signal
import time
from contextlib import ExitStack, contextmanager

import pytest

from graphsom_storage import StoreError, open_storage
from graphsom_storage.files import entries
from tests.snapshots import graph_seeds, rows, seed_of, write

resource = pytest.importorskip("resource")

# A fork of a process that has only imported the libraries starts in milliseconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["graphsom_storage.embedded.database", "pandas", __name__])


@contextmanager
def running(function, *arguments):
    process = PROCESSES.Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def succeeds(process):
    process.join(300)
    return process.exitcode == 0


def held(storage):
    return {name: seed_of(storage, name) for name in storage.names()}


def keep_changing(root, action, seed, report):
    """Change the store until killed, saying before each step what it holds if that finishes."""
    storage, choices = open_storage(root), random.Random(seed)
    state = held(storage)
    while True:
        seed += 1
        name = choices.choice("abc")
        if name in state and action == "delete":
            del state[name]
            report.send(("next", state))
            storage.delete(name)
        else:
            replace, state[name] = name in state, seed
            report.send(("next", state))
            write(storage, name, seed, replace)
        report.send(("done", state))
        if action == "rebuild":
            storage.query("RETURN 1")


def received(reports):
    try:
        while True:
            yield reports.recv()
    except EOFError:
        return


def test_100_kills_lose_nothing_acknowledged_and_leave_nothing_partial(tmp_path):
    storage, moments = open_storage(tmp_path), random.Random(0)
    write(storage, "a")
    seconds = {"replace": 0.03, "delete": 0.03, "rebuild": 0.6}
    interrupted = 0
    for kill in range(100):
        action = ["replace", "delete", "replace", "delete", "rebuild"][kill % 5]
        allowed = [held(storage)]
        reports, report = PROCESSES.Pipe(duplex=False)
        with running(keep_changing, tmp_path, action, 1000 * kill, report) as process:
            report.close()
            assert reports.poll(300)
            time.sleep(moments.uniform(0, seconds[action]))
        assert process.exitcode == -signal.SIGKILL
        for progress, state in received(reports):
            allowed = [state] if progress == "done" else [*allowed, state]
        interrupted += len(allowed) > 1
        assert held(storage) in allowed
        if action == "rebuild":
            assert graph_seeds(storage) == held(storage)
    assert interrupted > 30
    write(storage, "last")
    assert not any(path.name != "deleted" for path in tmp_path.glob(".graphsom-work/*/"))


def die_at_step(root, action, fatal_step):
    """Die just before the given call that changes or flushes the folder."""
    steps = iter(range(fatal_step))

    def mortal(function):
        def call(*arguments, **options):
            if next(steps, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **options)

        return call

    storage = open_storage(root)
    for name in ("replace", "mkdir", "rmdir", "unlink"):
        setattr(os, name, mortal(getattr(os, name)))
    storage.delete("a") if action == "delete" else write(storage, "a", seed=2, replace=True)


@pytest.mark.parametrize(
    ("action", "before", "after"),
    [("save", {}, {"a": 2}), ("replace", {"a": 1}, {"a": 2}), ("delete", {"a": 1}, {})],
)
def test_a_kill_at_every_single_step(tmp_path, action, before, after):
    outcomes = []
    for step in range(200):
        root = tmp_path / str(step)
        for name, seed in before.items():
            write(open_storage(root), name, seed)
        with running(die_at_step, root, action, step) as process:
            finished = succeeds(process)
        outcomes.append(held(open_storage(root)))
        write(open_storage(root), "a", seed=3, replace=True)
        assert held(open_storage(root)) == {"a": 3}
        if finished:
            break
    turn = outcomes.index(after)
    assert 0 < turn < len(outcomes) - 1
    assert outcomes == [before] * turn + [after] * (len(outcomes) - turn)


def change_with_little_room(root, room):
    """Writes past ``room`` bytes fail, as they do on a full disk."""
    storage = open_storage(root)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    for name in "ab":
        with pytest.raises(StoreError, match=f"cannot save '{name}' in .*too large"):
            write(storage, name, seed=9, replace=True, items=100_000)
    with pytest.raises(StoreError, match=r"cannot build the graph database .*maps are safe"):
        storage.query("RETURN 1")
    assert held(storage) == {"a": 1}


@pytest.mark.parametrize("room", [0, 3000, 20_000])
def test_a_full_disk_loses_nothing(tmp_path, room):
    storage = open_storage(tmp_path)
    write(storage, "a", seed=1)
    with running(change_with_little_room, tmp_path, room) as process:
        assert succeeds(process)
    assert entries(tmp_path / ".graphsom-work") == ["store.lock"]
    assert graph_seeds(storage) == held(storage) == {"a": 1}


def query_with_little_room(root):
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
    with pytest.raises(StoreError, match=r"cannot build the graph database .*too large"):
        open_storage(root).query("RETURN 1")


def test_a_database_that_lost_pages_to_a_full_disk_is_never_used(tmp_path):
    write(open_storage(tmp_path), "a", items=20_000)
    with running(query_with_little_room, tmp_path) as process:
        assert succeeds(process)
    assert graph_seeds(open_storage(tmp_path), items=20_000) == {"a": 0}


def save_and_query(root, number, start, winners):
    start.wait()
    storage = open_storage(root)
    try:
        write(storage, "contested", number)
        winners.put(number)
    except StoreError as error:
        assert "is taken" in str(error)  # noqa: PT017
    for step in range(3):
        name = f"{number}-{step}"
        write(storage, name, 10 * number + step)
        assert rows(storage, "MATCH (n:Node {map: $name}) RETURN count(n)", name=name) == [(5,)]


def test_four_processes_that_create_save_and_query_one_store_lose_nothing(tmp_path):
    root, start, winners = tmp_path / "new", PROCESSES.Barrier(4), PROCESSES.SimpleQueue()
    with ExitStack() as stack:
        rivals = [
            stack.enter_context(running(save_and_query, root, number, start, winners))
            for number in range(4)
        ]
        assert all(map(succeeds, rivals))
    expected = {f"{number}-{step}": 10 * number + step for number in range(4) for step in range(3)}
    expected["contested"] = winners.get()
    assert winners.empty()
    assert graph_seeds(open_storage(root)) == held(open_storage(root)) == expected


def open_many_in_little_space(folder):
    resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, 8 * 10**9))
    write(open_storage(folder / "first"), "a")
    assert graph_seeds(open_storage(folder / "first")) == {"a": 0}
    copies = [shutil.copytree(folder / "first", folder / str(number)) for number in range(50)]
    stores = [open_storage(copy) for copy in copies]
    for storage in 2 * stores:
        assert rows(storage, "MATCH (n:Node) RETURN count(n)") == [(5,)]


def test_50_stores_are_open_at_once_in_8_gb_of_addresses(tmp_path):
    with running(open_many_in_little_space, tmp_path) as process:
        assert succeeds(process)
