"""The order in which the admission queue grants threads, workers and memory."""

from concurrent.futures import Future

import pytest

from pages.runtime import admission
from pages.runtime.admission import AdmissionQueue, Demand
from pages.runtime.tasks import Dependency, Priority, Task

INTERACTIVE, FILES, ADVICE, BULK, PREFETCH = Priority
THREAD = Demand(uses_thread=True)
SHORT_WORK, LONG_WORK = Demand(worker_count=1, seconds=0.1), Demand(worker_count=1, seconds=9)


@pytest.fixture
def queue():
    return AdmissionQueue(worker_count=3, megabytes=100)


def enqueue(queue, priority, demand):
    return queue.request(Task(priority), demand)


def list_grants(*tickets):
    return [ticket.granted.is_set() for ticket in tickets]


def test_reruns_are_limited_and_served_in_order(queue):
    limit = admission.THREAD_COUNTS[INTERACTIVE]
    tickets = [enqueue(queue, INTERACTIVE, THREAD) for _ in range(limit + 3)]
    assert [ticket.task.queue_position for ticket in tickets] == [0] * limit + [1, 2, 3]
    queue.release(tickets[0].task)
    assert list_grants(*tickets[limit:]) == [True, False, False]


def test_waiting_rerun_gives_up_its_thread_and_resumes_first(queue):
    first, second, *_, newer, newest = (
        enqueue(queue, INTERACTIVE, THREAD) for _ in range(admission.THREAD_COUNTS[INTERACTIVE] + 2)
    )
    queue.request(first.task, Demand())
    assert list_grants(newer, newest) == [True, False]
    resumed = queue.request(first.task, THREAD)
    queue.release(second.task)
    assert list_grants(resumed, newest) == [True, False]


def test_workers_are_granted_by_priority():
    queue = AdmissionQueue(worker_count=2, megabytes=100)
    holder = enqueue(queue, INTERACTIVE, LONG_WORK)
    waiting = [enqueue(queue, priority, LONG_WORK) for priority in reversed(Priority)]
    for expected in reversed(waiting):
        assert not expected.granted.is_set()
        queue.release(holder.task)
        assert expected.granted.is_set()
        holder = expected


@pytest.mark.parametrize("priority", Priority)
def test_one_worker_is_left_for_short_interactive_work(queue, priority):
    for demand in (LONG_WORK, SHORT_WORK if priority else LONG_WORK) * 3:
        enqueue(queue, priority, demand)
    assert list_grants(enqueue(queue, INTERACTIVE, SHORT_WORK)) == [True]


def test_short_background_work_passes_queued_long_work(queue):
    tickets = [enqueue(queue, BULK, demand) for demand in (LONG_WORK, LONG_WORK, SHORT_WORK)]
    assert list_grants(*tickets) == [True, False, True]


def test_memory_is_granted_in_order_and_small_demands_pass(queue):
    tickets = [
        enqueue(queue, INTERACTIVE, Demand(megabytes=megabytes)) for megabytes in (60, 170, 10, 3)
    ]
    assert list_grants(*tickets) == [True, False, False, True]
    queue.release(tickets[0].task)
    assert list_grants(*tickets[1:3]) == [True, False]  # more than the capacity runs alone


def test_large_task_waiting_for_worker_stops_its_peers_from_loading_data(queue):
    enqueue(queue, BULK, LONG_WORK)
    enqueue(queue, BULK, LONG_WORK._replace(megabytes=20))
    loading = [enqueue(queue, priority, Demand(True, megabytes=20)) for priority in (BULK, FILES)]
    assert list_grants(*loading) == [False, True]


def test_background_thread_yields_to_reruns_until_it_starves(queue, monkeypatch):
    enqueue(queue, INTERACTIVE, THREAD)
    ticket = enqueue(queue, BULK, THREAD)
    assert not ticket.granted.is_set()
    monkeypatch.setattr(admission, "STARVATION_SECONDS", -1)
    queue.refresh()
    assert ticket.granted.is_set()


def test_awaited_task_inherits_priority(queue):
    enqueue(queue, INTERACTIVE, THREAD)
    ticket = enqueue(queue, PREFETCH, THREAD)
    future = Future()
    for max_lent_priority in (BULK, INTERACTIVE):
        waiter = Task(INTERACTIVE)
        waiter.dependency = Dependency(ticket.task, future, max_lent_priority)
        ticket.task.dependents.add(waiter)
        queue.refresh()
        assert ticket.task.priority == max_lent_priority
        assert ticket.granted.is_set() == (max_lent_priority == INTERACTIVE)
    future.set_result(None)
    assert ticket.task.priority == PREFETCH


def test_advice_does_not_queue_behind_sweeps(queue):
    tickets = [enqueue(queue, priority, LONG_WORK) for priority in (BULK, BULK, ADVICE)]
    assert list_grants(*tickets) == [True, False, True]


def test_starved_wide_demand_does_not_block_interactive_work(queue):
    for priority in (ADVICE, BULK):
        enqueue(queue, priority, LONG_WORK._replace(megabytes=20))
    wide = enqueue(queue, FILES, Demand(worker_count=2, megabytes=80))
    wide.queued_time -= 2 * admission.STARVATION_SECONDS
    urgent = enqueue(queue, INTERACTIVE, SHORT_WORK._replace(megabytes=10))
    assert list_grants(wide, urgent) == [False, True]
