"""Time the engine against its peers: `python -m benchmarks.engine_speed`.

All use the same model, initial weights, data, batches, steps and precision, and one thread.
A row is printed only if the final losses agree. `--wide-and-deep` times only the wide networks, and
those with normalisation or residual layers, and does not need JAX.
"""

import argparse
import os
import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import engine_peers as peers
from benchmarks.engine_workloads import (
    DEEP_WORKLOADS,
    LESSON_4_WORKLOAD,
    LESSON_5_WORKLOAD,
    SMALL_BATCH_WORKLOAD,
    WIDE_WORKLOADS,
    Workload,
    multiply_matrices,
    train_engine,
)
from data.generators import regression
from engine import Network, Problem, train
from engine.arrays import Array
from engine.optimizers import LineSearchDescent
from pages.topics.mlp_fitting.settings import PRESET_WEIGHTS

REPEAT_COUNT = 5
MAX_TOTAL_SECONDS = 20  # an implementation is not repeated once its total time exceeds this
LINE_SEARCH_TARGET_SECONDS = 3
MAX_PRODUCT_TIME_RATIO = 1.5  # the target for the engine's time over its matrix products alone


class Peer(NamedTuple):
    """Another library's implementation. `run` trains a workload and returns the final losses."""

    label: str
    run: Callable[[Workload], Array]
    target_speedup: float | None = None  # of the engine over this peer


WIDE_AND_DEEP_PEERS = {
    workload: [Peer("PyTorch eager", peers.train_torch_eager, target_speedup)]
    for workloads, target_speedup in [(DEEP_WORKLOADS, 3), (WIDE_WORKLOADS, 1.5)]
    for workload in workloads
}


def load_small_network_peers() -> dict[Workload, list[Peer]]:
    """Return the peers of each small workload. This imports JAX, which `make bench` installs."""
    from benchmarks import engine_jax_peers

    # The second entry reuses the code that the first compiles.
    jax_peers = [
        Peer("JAX, compile time included", engine_jax_peers.train_jax_uncached, 2),
        Peer("JAX, once compiled", engine_jax_peers.train_jax_cached),
    ]
    return {
        LESSON_5_WORKLOAD: [
            Peer("PyTorch eager", peers.train_torch_eager, 4),
            Peer("scikit-learn's MLP", peers.train_sklearn, 2.5),
            *jax_peers,
        ],
        SMALL_BATCH_WORKLOAD: [Peer("PyTorch eager", peers.train_torch_eager, 6), *jax_peers],
        LESSON_4_WORKLOAD: [
            Peer("PyTorch loop", peers.train_torch_eager, 80),
            Peer("PyTorch with `torch.func.vmap`", peers.train_torch_vmap, 4),
            *jax_peers,
        ],
    }


def limit_to_one_thread() -> None:
    """Limit BLAS, PyTorch and JAX to one thread."""
    threadpool_limits(1)
    torch.set_num_threads(1)
    # JAX reads this when it first computes. Its compiler ignores it, so pin to one core.
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def time_interleaved(*functions: Callable[[], Array]) -> list[tuple[float, Array]]:
    """Return each function's median seconds and result.

    The calls are interleaved, so that variation in the machine's speed affects all equally.
    """
    times: list[list[float]] = [[] for _ in functions]
    results = {}
    for _ in range(REPEAT_COUNT):
        for index, function in enumerate(functions):
            if sum(times[index]) < MAX_TOTAL_SECONDS:
                start_time = time.perf_counter()
                results[index] = function()
                times[index].append(time.perf_counter() - start_time)
    return [(median(durations), results[index]) for index, durations in enumerate(times)]


def format_target(target: str, is_met: bool) -> str:
    """Return `target` followed by "met" or "missed"."""
    return f"{target}: {'met' if is_met else '**missed**'}"


def compare_with_peers(workload: Workload, workload_peers: list[Peer]) -> Iterator[list[str]]:
    """Yield a row of timings for each peer. Raise if its losses differ from the engine's."""
    functions = [train_engine, *(peer.run for peer in workload_peers)]
    for function in functions:  # warm up, to exclude lazy imports
        function(replace(workload, step_count=2))
    _ = workload.layers, workload.batch_indices  # fill the cached properties before timing
    (engine_seconds, expected), *peer_results = time_interleaved(
        *(partial(function, workload) for function in functions)
    )
    tolerance = 1e-3 if workload.x.dtype == np.float32 else 1e-6
    for peer, (peer_seconds, losses) in zip(workload_peers, peer_results, strict=True):
        np.testing.assert_allclose(
            losses, expected, tolerance, err_msg=f"{workload.label}: {peer.label}"
        )
        ratio = peer_seconds / engine_seconds
        target = (
            format_target(f"{peer.target_speedup}×", ratio >= peer.target_speedup)
            if peer.target_speedup
            else ""
        )
        yield [
            workload.label,
            f"{engine_seconds:.3f}",
            peer.label,
            f"{peer_seconds:.3f}",
            f"{ratio:.2f}×",
            target,
        ]


def compare_with_matrix_products(workload: Workload) -> list[str]:
    """Return the row that compares the engine with its matrix products alone."""
    (engine_seconds, _), (product_seconds, _) = time_interleaved(
        partial(train_engine, workload), partial(multiply_matrices, workload)
    )
    ratio = engine_seconds / product_seconds
    return [
        workload.label,
        f"{engine_seconds:.3f}",
        f"{product_seconds:.3f}",
        f"{ratio:.2f}×",
        format_target(f"at most {MAX_PRODUCT_TIME_RATIO}×", ratio <= MAX_PRODUCT_TIME_RATIO),
    ]


def measure_line_search() -> list[str]:
    """Return the row for 50,000 line-search iterations on lesson 3's problem."""
    data = regression.make_curve()
    problem = Problem(Network((1, 4, 1), "sigmoid"), data.x, data.y, "sse")
    ((seconds, loss),) = time_interleaved(
        lambda: train(problem, LineSearchDescent(), PRESET_WEIGHTS["rough"], 50_000).final_loss
    )
    np.testing.assert_allclose(loss, 0.4490264, 1e-6)  # as Optim.jl prints it
    target = format_target(
        f"under {LINE_SEARCH_TARGET_SECONDS} s", seconds < LINE_SEARCH_TARGET_SECONDS
    )
    return ["Lesson 3: 50,000 line-search iterations", f"{seconds:.3f}", "", "", "", target]


def print_row(cells: list[str]) -> None:
    """Print `cells` as a row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Print the library versions and the tables of timings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wide-and-deep", action="store_true", help="skip the small networks")
    is_complete = not parser.parse_args().wide_and_deep
    limit_to_one_thread()
    names = ("numpy", "torch", "scikit-learn", "jax") if is_complete else ("numpy", "torch")
    libraries = (f"{name} {version(name)}" for name in names)
    print(f"Python {platform.python_version()} on {platform.machine()}; {', '.join(libraries)}.")
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"OpenBLAS kernels: {', '.join(sorted(kernels)) or 'none'}.")
    print(
        f"One thread; medians of {REPEAT_COUNT} runs, "
        f"or of as many as begin within {MAX_TOTAL_SECONDS} s.\n"
    )
    print_row(["Work", "Engine (s)", "Peer", "Peer (s)", "Peer ÷ engine", "Target"])
    print_row(["---", "---:", "---", "---:", "---:", "---"])
    peers_by_workload = (load_small_network_peers() if is_complete else {}) | WIDE_AND_DEEP_PEERS
    for workload, workload_peers in peers_by_workload.items():
        for row in compare_with_peers(workload, workload_peers):
            print_row(row)
    if is_complete:
        print_row(measure_line_search())
    print()
    print_row(["Work", "Engine (s)", "Matrix products (s)", "Engine ÷ products", "Target"])
    print_row(["---", "---:", "---:", "---:", "---"])
    for workload in WIDE_WORKLOADS:
        print_row(compare_with_matrix_products(workload))


if __name__ == "__main__":
    main()
