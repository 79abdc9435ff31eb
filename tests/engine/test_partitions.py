import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from graphsom.engine import Partitions, add, one_blas_thread, partitions, require_memory
from graphsom.errors import InputError


def test_a_single_part_in_memory_runs_in_the_calling_thread():
    threads = Partitions([0]).map(lambda _: threading.get_ident()).gather()
    assert threads == [threading.get_ident()]


@pytest.mark.parametrize("n_parts", [2, 8, 20])
def test_parts_run_at_once_on_as_many_threads_as_dask_is_allowed(n_parts):
    both = threading.Barrier(2, timeout=30)

    def meet(_):
        both.wait()
        return threading.get_ident()

    with dask.config.set(num_workers=2):
        assert len({*Partitions(range(n_parts)).map(meet).gather()}) == 2
    with dask.config.set(num_workers=1):
        assert len({*Partitions(range(n_parts)).map(lambda _: threading.get_ident()).gather()}) == 1


def test_a_pool_that_the_user_gave_dask_runs_the_parts():
    with ThreadPoolExecutor(2, "mine") as pool, dask.config.set(pool=pool):
        names = Partitions(range(3)).map(lambda _: threading.current_thread().name).gather()
    assert all(name.startswith("mine") for name in names)


def test_work_nests_deeper_than_there_are_threads():
    def leaves(_, depth):
        return Partitions(range(4)).map(leaves, depth - 1).reduce(add) if depth else 1

    with dask.config.set(num_workers=8):
        assert leaves(None, 4) == 4**4


@pytest.mark.parametrize("in_the_caller", [False, True])
def test_an_error_in_any_thread_reaches_the_caller(in_the_caller):
    both, caller = threading.Barrier(2, timeout=30), threading.get_ident()

    def work(_):
        both.wait()
        if (threading.get_ident() == caller) == in_the_caller:
            raise IndexError("in a part")

    with dask.config.set(num_workers=2), pytest.raises(IndexError, match="in a part"):
        Partitions(range(2)).map(work).gather()


def test_lazy_parts_are_not_made_until_they_are_needed():
    made = []
    parts = Partitions.from_calls(lambda n: made.append(n) or n, [(1,), (2,), (3,)])
    doubled = parts.map(lambda n, factor: n * factor, 2)
    assert made == []
    assert doubled.select([2]).gather() == [6]
    assert made == [3]


@pytest.mark.parametrize("n_parts", [1, 2, 9])
def test_map_runs_nothing_until_results_are_asked_for(n_parts):
    made = []
    mapped = Partitions(range(n_parts)).map(made.append).zip(Partitions(range(n_parts))).map(len)
    assert made == []
    assert mapped.gather() == mapped.gather() == [2] * n_parts
    assert sorted(made) == sorted([*range(n_parts)] * 2)


@given(st.integers(1, 80))
def test_reduce_keeps_the_order_of_the_parts(count):
    assert Partitions([[n] for n in range(count)]).reduce(add) == list(range(count))


def test_sums_round_the_same_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    parts = Partitions(list(rng.normal(size=(70, 50)) * 10.0 ** rng.integers(-8, 8, (70, 1))))
    sums = []
    for threads in (1, 2, 5):
        with dask.config.set(num_workers=threads):
            sums.append(parts.reduce(add).tobytes())
    assert len(set(sums)) == 1


@given(st.integers(1, 3000), st.integers(1, 300))
def test_runs_cover_the_parts_and_give_no_thread_more_than_its_share(n_parts, n_threads):
    runs = partitions.runs_of_parts(n_parts, n_threads)
    assert [at for run in runs for at in run] == list(range(n_parts))
    assert all(run.start // 8 == run[-1] // 8 for run in runs)
    loads = np.zeros(n_threads, int)
    for run in runs:
        loads[loads.argmin()] += len(run)
    assert loads.max() == -(-n_parts // n_threads)
    assert n_parts < 512 or len(runs) <= n_parts / 8 + 3 * n_threads


def test_zip_group_and_stream_mix_lazy_and_present_parts():
    lazy = Partitions.from_calls(str, [(n,) for n in range(9)])
    assert list(lazy.zip(Partitions(range(9))).stream()) == [(str(n), n) for n in range(9)]
    assert lazy.zip(Partitions(range(9))).starmap("{}{}{}".format, "!").first() == "00!"
    assert lazy.group([[0, 1], [1, 8]]).gather() == [("0", "1"), ("1", "8")]


def test_parts_go_to_and_from_dask_collections():
    chunks = (da.arange(10, chunks=4) + 1).to_delayed()
    sums = Partitions.from_delayed(chunks).map(np.sum)
    assert dask.compute(*sums.to_delayed()) == (10, 26, 19)


def test_parts_are_kept_only_when_they_fit():
    lazy = Partitions.from_calls(str, [(1,), (2,)])
    assert lazy.kept(100).in_memory
    assert not lazy.kept(10**18).in_memory


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    with one_blas_thread():
        pass  # Loads every BLAS that the engine limits.
    with threadpool_limits(2, "blas"):
        yield


def test_blas_is_serial_inside_a_computation_and_restored_after(two_blas_threads):
    assert Partitions([0, 1]).map(blas_threads).gather() == [{1}, {1}]
    assert blas_threads() == {2}


def test_blas_is_restored_by_whichever_thread_leaves_last(two_blas_threads):
    blocks = ExitStack()
    with ThreadPoolExecutor(1) as other_thread:
        with one_blas_thread():
            other_thread.submit(blocks.enter_context, one_blas_thread()).result()
        assert other_thread.submit(blas_threads).result() == {1}
        other_thread.submit(blocks.close).result()
    assert blas_threads() == {2}


def test_a_job_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"the job needs 909.49 TiB .* free; use less"):
        require_memory(1e15, "the job", "use less")
