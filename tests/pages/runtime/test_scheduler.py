"""The scheduler, with real threads and worker processes."""

import os
import signal
import sys
import threading
import time
from functools import partial

import psutil
import pytest

from pages.runtime import admission
from pages.runtime import scheduler as scheduler_module
from pages.runtime.config import Cost
from pages.runtime.scheduler import Scheduler
from pages.runtime.tasks import CancellationToken, Priority, TaskCancelled
from pages.runtime.worker_pool import WorkerLostError
from tests.support.scheduling import TIMEOUT_SECONDS, wait_until

SHORT, LONG = Cost(seconds=0.001), Cost(seconds=1)


@pytest.fixture
def scheduler():
    scheduler = Scheduler(worker_count=3, megabytes=100)
    yield scheduler
    wait_until(lambda: not scheduler.queue.task_count)
    scheduler.workers.stop_idle_workers()


def run_in_worker(scheduler, function, cost=LONG):
    return scheduler.run_in_workers([function], cost)[0]


def get_worker_pid(scheduler, cost=LONG):
    return run_in_worker(scheduler, lambda report: os.getpid(), cost)


def cancel_and_get_pid(scheduler, function):
    """Run `function`, which reports its pid as its progress, and cancel it at the first report."""
    with pytest.raises(TaskCancelled), scheduler.open_task(Priority.INTERACTIVE) as task:
        task.token = CancellationToken(lambda: task.fraction)
        run_in_worker(scheduler, function)
    return task.fraction


@pytest.mark.parametrize("priority", Priority)
def test_only_short_urgent_work_runs_in_server_process(scheduler, priority):
    with scheduler.open_task(priority):
        assert (get_worker_pid(scheduler, SHORT) == os.getpid()) == (priority <= Priority.FILES)
        assert get_worker_pid(scheduler) != os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has a niceness for each thread.")
def test_one_worker_serves_each_priority_at_its_own_niceness(scheduler):
    replies = []
    for priority in (Priority.BULK, Priority.INTERACTIVE):
        with scheduler.open_task(priority):
            replies.append(run_in_worker(scheduler, lambda report: (os.getpid(), os.nice(0))))
    (first_pid, background_niceness), (second_pid, niceness) = replies
    assert first_pid == second_pid
    assert background_niceness > niceness == os.nice(0)


def test_parallel_functions_get_a_worker_each(scheduler):
    results = scheduler.run_in_workers([lambda report, i=i: (i, os.getpid()) for i in (0, 1)], LONG)
    (first, first_pid), (second, second_pid) = results
    assert (first, second) == (0, 1) and first_pid != second_pid


def test_worker_exception_propagates(scheduler):
    with pytest.raises(ZeroDivisionError):
        run_in_worker(scheduler, lambda report: 1 / 0)


@pytest.mark.parametrize(
    ("crash", "exit_code", "message"),
    [
        (lambda report: os._exit(3), 3, "error in the app"),
        (lambda report: (number for number in ()), 1, "error in the app"),  # cannot be pickled
        (lambda report: os.kill(os.getpid(), signal.SIGKILL), -9, "memory"),
    ],
)
def test_only_a_killed_worker_is_attributed_to_memory(scheduler, crash, exit_code, message, caplog):
    with pytest.raises(WorkerLostError, match=message):
        run_in_worker(scheduler, crash)
    assert f"exit code {exit_code}" in caplog.text


def test_cancelled_tasks_reuse_one_worker(scheduler):
    def run_forever(report):
        while True:
            report(os.getpid())
            time.sleep(0.001)

    worker_pids = {cancel_and_get_pid(scheduler, run_forever) for _ in range(20)}
    assert worker_pids == {get_worker_pid(scheduler)}


def test_worker_that_ignores_cancellation_is_killed(scheduler):
    def ignore_cancellation(report):
        report(os.getpid())
        time.sleep(600)

    assert not psutil.pid_exists(cancel_and_get_pid(scheduler, ignore_cancellation))


def test_dead_idle_worker_is_replaced(scheduler):
    first = psutil.Process(get_worker_pid(scheduler))
    first.kill()
    wait_until(lambda: first.status() == psutil.STATUS_ZOMBIE and first.num_threads() == 1)
    assert get_worker_pid(scheduler) != first.pid


def test_disposable_worker_exits_and_displaces_idle_workers(scheduler):
    idle_pids = scheduler.run_in_workers([lambda report: os.getpid()] * 2, LONG)
    pid = scheduler.run_in_disposable_worker(lambda report: os.getpid(), LONG)
    assert pid not in idle_pids
    assert sum(map(psutil.pid_exists, (pid, *idle_pids))) == 1


def test_worker_pipes_are_not_its_standard_streams(scheduler):
    def use_standard_streams(report):
        os.write(1, b"Output of a native library.\n")
        return os.path.samestat(os.fstat(0), os.stat(os.devnull))  # noqa: PTH116

    assert run_in_worker(scheduler, use_standard_streams) is True


def test_worker_limits_accelerate_to_one_thread(scheduler, monkeypatch):
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    assert run_in_worker(scheduler, lambda report: os.getenv("VECLIB_MAXIMUM_THREADS")) == "1"


def test_subtasks_report_overall_progress_and_release_memory(scheduler):
    fractions = []
    with (
        scheduler.open_task(Priority.INTERACTIVE),
        scheduler.observe_status(lambda status: fractions.append(status.fraction)),
    ):
        with scheduler.open_subtask(1, 4):
            run_in_worker(scheduler, lambda report: report(0.5), Cost(0.001, 50))
            assert scheduler.queue.measure_usage()["memory"] == 50
        assert scheduler.queue.measure_usage()["memory"] == 0
    assert sorted(set(fractions)) == [0.25, 0.375]


def test_queued_task_reports_its_position_and_can_be_cancelled(scheduler):
    with scheduler.open_task(Priority.INTERACTIVE):
        scheduler.run_in_thread(lambda: None, Cost(megabytes=100))
        first = scheduler.submit(lambda: "first", Priority.FILES, Cost(megabytes=50))
        second = scheduler.submit(lambda: "second", Priority.FILES, Cost(megabytes=50))
        wait_until(lambda: second.status.queue_position == 2)
        first.token.cancel()
        wait_until(first.future.cancelled)
        assert second.status.queue_position == 1
    assert second.future.result(TIMEOUT_SECONDS) == "second"


class BlockedWork:
    """A function for `run_in_background` that counts its calls, and returns once it is released."""

    def __init__(self, scheduler):
        self.scheduler, self.tasks, self.released = scheduler, [], threading.Event()

    def __call__(self):
        self.tasks.append(self.scheduler.current_task)
        while not self.released.is_set():
            self.scheduler.sleep(0.01)
        return "result"

    def start_and_interrupt_rerun(self):
        token = CancellationToken(lambda: self.tasks)
        with pytest.raises(TaskCancelled), self.scheduler.open_task(Priority.INTERACTIVE, token):
            self.scheduler.run_in_background("key", self, Priority.BULK, SHORT)


def test_background_work_survives_an_interrupted_rerun(scheduler, monkeypatch):
    monkeypatch.setattr(scheduler_module, "ABANDON_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    work = BlockedWork(scheduler)
    work.start_and_interrupt_rerun()
    with (
        scheduler.open_task(Priority.INTERACTIVE),
        scheduler.observe_status(lambda status: work.released.set()),
    ):
        assert scheduler.run_in_background("key", work, Priority.BULK, SHORT) == "result"
    assert [task.priority for task in work.tasks] == [Priority.BULK]


def test_abandoned_background_work_is_cancelled(scheduler):
    work = BlockedWork(scheduler)
    work.start_and_interrupt_rerun()
    wait_until(work.tasks[0].future.cancelled)


def test_reruns_finish_in_order_of_arrival_despite_subtasks(monkeypatch):
    monkeypatch.setitem(admission.THREAD_COUNTS, Priority.INTERACTIVE, 1)
    scheduler, finished, tasks = Scheduler(worker_count=3, megabytes=100), [], []

    def render_page(index):
        for megabytes in (0, 10):
            with scheduler.open_subtask():
                scheduler.run_in_thread(lambda: finished.append(index), Cost(0, megabytes))

    with scheduler.open_task(Priority.INTERACTIVE):
        for index in range(5):
            tasks.append(scheduler.submit(partial(render_page, index), Priority.INTERACTIVE))
            wait_until(lambda: tasks[-1].status.queue_position)
    wait_until(lambda: all(task.future.done() for task in tasks))
    assert finished == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
