import os
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kmeans_spark import cores
from kmeans_spark.memory import MemoryRows

V1 = "4:memory:/\n2:cpu,cpuacct:/docker/abc\n"


def v1(quota):
    return {"cpu,cpuacct/cpu.cfs_quota_us": f"{quota}\n", "cpu,cpuacct/cpu.cfs_period_us": "100\n"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, 16),
        ("0::/\n", {"cpu.max": "max 100\n"}, 16),
        ("0::/\n", {"cpu.max": "250 100\n"}, 3),
        ("0::/\n", {"cpu.max": "10 100\n"}, 1),
        ("0::/\n", {"cpu.max": "6400 100\n"}, 16),
        ("0::/pod/job\n", {"pod/cpu.max": "200 100\n", "pod/job/cpu.max": "400 100\n"}, 2),
        (V1, v1(400), 4),  # A container sees its own group at the root of the mount.
        (V1, v1(-1), 16),
    ],
)
def test_cores_are_limited_by_affinity_and_by_the_quota(
    groups, files, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.available(tmp_path) == expected


def blas_threads(*_):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    cores.serial_blas.cache_clear()  # so that it knows of libraries that other tests have loaded
    with threadpool_limits(2, "blas"):
        yield


def test_blas_has_one_thread_during_a_pass_even_one_that_fails(two_blas_threads):
    rows = MemoryRows.of(np.eye(4), parts=2)
    assert rows.aggregate(blas_threads, None, set.union) == {1}
    with pytest.raises(ZeroDivisionError):
        rows.aggregate(lambda *_: 1 / 0, None)
    assert blas_threads() == {2}


def test_the_limit_lasts_until_the_last_of_two_overlapping_passes_ends(two_blas_threads):
    with cores.serial_blas():
        MemoryRows.of(np.eye(4), parts=2).aggregate(blas_threads, None, set.union)
        assert blas_threads() == {1}
    assert blas_threads() == {2}


def test_few_results_wait_for_a_slow_merge():
    rows, made, most_waiting = MemoryRows.of(np.arange(400.0)[:, None], parts=400), [], 0

    def work(block, _):
        made.append(None)
        return [block.rows[0, 0]]

    def merge(left, right):
        nonlocal most_waiting
        time.sleep(0.001)
        most_waiting = max(most_waiting, len(made) - len(left))
        return left + right

    assert rows.aggregate(work, None, merge) == list(range(400))
    assert most_waiting <= 3 * cores.available() + 1
