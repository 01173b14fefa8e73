"""The scheduler's one queue, which grants server threads, worker processes and memory.

A task holds one `Demand` at a time, and releases it when it queues for the next. So no task holds
a resource while it waits for another, and there can be no deadlock.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

from .tasks import Priority, Task

MAX_UNRESERVED_MEGABYTES = 4  # a smaller demand reserves no memory
LONG_TASK_MIN_SECONDS = 1.5  # longer interactive work may not occupy every worker
_LONG_BACKGROUND_MIN_SECONDS = 0.25  # of longer background work, one runs for each priority
STARVATION_SECONDS = 5  # a priority that has waited this long is served once, out of order
# Threads share the GIL, so more of them would only delay the task that came first.
THREAD_COUNTS = {
    Priority.INTERACTIVE: 3,
    Priority.FILES: 2,
    Priority.ADVICE: 1,
    Priority.BULK: 1,
    Priority.PREFETCH: 1,
}


class Demand(NamedTuple):
    """The resources for one phase of a task. The default is none, as for a sleeping task."""

    uses_thread: bool = False  # whether it computes in the server process
    worker_count: int = 0
    seconds: float = 0  # estimated, on each worker
    megabytes: float = 0


@dataclass(eq=False)
class Ticket:
    """A task's queued or granted demand."""

    task: Task[Any]
    demand: Demand
    queued_time: float = field(default_factory=time.monotonic)
    granted: threading.Event = field(default_factory=threading.Event)
    amounts: dict[Hashable, float] = field(default_factory=dict)  # held, by resource


class AdmissionQueue:
    """Grants demands by priority and then by age, within `worker_count` and `megabytes`.

    A demand that exceeds a capacity is granted when it has that resource to itself.
    """

    def __init__(self, worker_count: int, megabytes: float) -> None:
        self._capacities: dict[Hashable, float] = {
            "memory": megabytes,
            "workers": worker_count,
            "slow workers": worker_count - 1,  # one is left for short interactive work
            **{("threads", priority): count for priority, count in THREAD_COUNTS.items()},
            **{("long work", priority): 1 for priority in Priority},
        }
        self._tickets: dict[Task[Any], Ticket] = {}
        self._last_grant_times: dict[Hashable, float] = {}  # by priority and kind of demand
        self._lock = threading.Lock()

    @property
    def task_count(self) -> int:
        """The number of tasks that have started and not ended."""
        return len(self._tickets)

    def request(self, task: Task[Any], demand: Demand) -> Ticket:
        """Release what `task` holds, and queue it for `demand`. A rerun keeps an equal demand."""
        with self._lock:
            ticket, amounts = self._tickets.get(task), _list_amounts(demand, Priority.INTERACTIVE)
            is_rerun = task.base_priority == Priority.INTERACTIVE
            if is_rerun and ticket and ticket.granted.is_set() and ticket.amounts == amounts:
                return ticket
            ticket = self._tickets[task] = Ticket(task, demand)
            self._grant_tickets()
        return ticket

    def release(self, task: Task[Any]) -> None:
        """Remove `task`, whether it holds resources or waits for them."""
        with self._lock:
            self._tickets.pop(task, None)
            self._grant_tickets()

    def refresh(self) -> None:
        """Grant again, after time has passed or a priority has been inherited."""
        with self._lock:
            self._grant_tickets()

    def measure_usage(self) -> Counter[Hashable]:
        """Return the amount of each resource that is held."""
        usage: Counter[Hashable] = Counter()
        for ticket in self._tickets.copy().values():
            for resource, amount in ticket.amounts.items():
                usage[resource] += amount  # type: ignore[assignment]
        return usage

    def _grant_tickets(self) -> None:
        """Grant each waiting ticket that fits, unless an earlier one lacks the same resource."""
        now, usage = time.monotonic(), self.measure_usage()
        ranked = []
        for ticket in self._tickets.values():
            if not ticket.granted.is_set():
                priority, demand = ticket.task.priority, ticket.demand
                lane = priority, demand.uses_thread, bool(demand.worker_count)
                last_time = max(ticket.queued_time, self._last_grant_times.get(lane, 0))
                is_starved = now - last_time > STARVATION_SECONDS
                ranked.append(((not is_starved, priority, ticket.task.start_time), lane, ticket))
        ranked.sort(key=itemgetter(0))

        contended: set[Hashable] = set()
        queue_lengths: Counter[Hashable] = Counter()
        for (is_within_timeout, priority, _), lane, ticket in ranked:
            amounts = _list_amounts(ticket.demand, priority)
            exhausted = {
                resource
                for resource, amount in amounts.items()
                if usage[resource]
                and usage[resource] + amount > self._capacities.get(resource, math.inf)
            }
            # The operating system cannot prioritise threads that share the GIL, so do that here.
            is_deferred = (
                priority.is_background
                and is_within_timeout
                and ticket.demand.uses_thread
                and usage["threads", Priority.INTERACTIVE]
            )
            if exhausted or is_deferred or contended & amounts.keys():
                # While it waits for other slow work, a ticket must not hold up urgent work.
                contended |= exhausted & {"slow workers", ("long work", priority)} or exhausted
                # A large waiter may have its data loaded. Its peers must not load theirs meanwhile.
                contended |= amounts.keys() & {("large work", priority)}
                queue_lengths[lane] += 1
                ticket.task.queue_position = queue_lengths[lane]
            else:
                usage.update(amounts)
                self._last_grant_times[lane] = now
                ticket.amounts, ticket.task.queue_position = amounts, 0
                ticket.granted.set()


def _list_amounts(demand: Demand, priority: Priority) -> dict[Hashable, float]:
    """Return the amount of each resource that `demand` takes at `priority`."""
    amounts: dict[Hashable, float] = {}
    if demand.uses_thread:
        amounts["threads", priority] = 1
    if demand.megabytes > MAX_UNRESERVED_MEGABYTES:
        amounts |= {"memory": demand.megabytes, ("large work", priority): 1}
    if demand.worker_count:
        amounts["workers"] = demand.worker_count
        if priority > Priority.INTERACTIVE or demand.seconds > LONG_TASK_MIN_SECONDS:
            amounts["slow workers"] = demand.worker_count
        if priority.is_background and demand.seconds > _LONG_BACKGROUND_MIN_SECONDS:
            amounts["long work", priority] = 1
    return amounts
