"""`Workers` on the processes of a Dask cluster.

A worker prepares a model once and keeps its chains between blocks, so each task is tied to a worker
and not left to the scheduler. If that worker is lost, the task is sent to another from here.
"""

import pickle
import random
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from typing import Any, NamedTuple

import dask.config
from distributed import Client, Future, KilledWorker

from .data.errors import InputError
from .data.markers import repeatable_algebra
from .data.workers import Task, Workers, running_ahead
from .log import tell
from .parcels import packed

_PACKAGES = ("bayesloci", "pymc", "pytensor", "numba", "numpy", "scipy")  # They decide results.
_POLL_SECONDS = 0.5
_SETTLING_SECONDS = 2.0
_MOST_LOSSES = 3


@dataclass(eq=False)
class _Shared:
    """The cluster forgets the value when this is deleted."""

    parcel: bytes
    held: Future | None = None
    opened: dict[str, Future] = field(default_factory=dict)  # by worker


class _Sent(NamedTuple):
    position: int
    task: Task
    worker: str
    future: futures.Future[bytes]


class Cluster(Workers):
    remote = True

    def __init__(self, client: Client) -> None:
        """It waits for the first worker."""
        if client.status != "running":
            raise InputError("The Dask client is closed. Give one that is connected.")
        self._client, self.threads = client, 1
        self._threads_of: dict[str, int] = {}  # in the order in which workers are filled
        _check_versions("The scheduler", client.run_on_scheduler, _PACKAGES[:1])
        seats = self._seats(bool)
        tell([f"Cluster: {len(self._threads_of):,} workers, with {len(seats):,} threads in all."])

    def share(self, value: Any) -> Any:
        return _Shared(packed(value))

    def pieces(self, variants: range, size: int) -> list[range]:
        return [variants[start : start + size] for start in range(0, len(variants), size)]

    def map[T](
        self, function: Callable[..., T], tasks: Iterable[Task], stopped: Callable[[], bool] = bool
    ) -> Iterator[T]:
        unread: set[futures.Future[bytes]] = set()

        def send(position: int, task: Task) -> _Sent:
            seats = self._seats(stopped)
            worker = seats[position % len(seats)]
            unread.add(future := self._submit(function, task, worker))
            return _Sent(position, task, worker, future)

        try:
            every = map(send, count(), tasks)
            for sent in running_ahead(every, lambda: sum(self._threads_of.values())):
                for losses in count(1):
                    if self._finishes(sent):
                        break
                    _note_loss(sent.worker, losses, stopped())
                    sent.future.cancel()
                    sent = send(sent.position, sent.task)
                unread.remove(sent.future)
                yield pickle.loads(sent.future.result())
        finally:
            for future in unread:
                future.cancel()

    def _submit(
        self, function: Callable[..., Any], task: Task, worker: str
    ) -> futures.Future[bytes]:
        shared = [each for each in task if isinstance(each, _Shared)]
        own = packed((function, [... if isinstance(each, _Shared) else each for each in task]))
        executor = self._client.get_executor(workers=[worker], pure=False)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return executor.submit(_run, own, *(self._opened(each, worker) for each in shared))

    def _opened(self, shared: _Shared, worker: str) -> Future:
        submit = partial(self._client.submit, pure=False)
        if shared.held is None:
            # In a task and not scattered, so that the scheduler can restore it after any loss.
            # It names no worker: a loose tie would hold it to a dead one if all were lost at once.
            shared.held = submit(bytes, shared.parcel)
            shared.parcel = b""
        if worker not in shared.opened:
            shared.opened[worker] = submit(_open, shared.held, workers=[worker])
        return shared.opened[worker]

    def _finishes(self, sent: _Sent) -> bool:
        """Wait for a task. False if its worker is lost first."""
        while not futures.wait([sent.future], _POLL_SECONDS).done:
            if sent.worker not in self._present():
                return False
        if sent.future.cancelled():
            raise ConnectionError("The Dask scheduler has gone, or has cancelled the run's tasks.")
        return not isinstance(sent.future.exception(), KilledWorker)

    def _present(self) -> dict[str, int]:
        """Each worker's threads."""
        try:
            return self._client.nthreads()
        except (OSError, RuntimeError, AttributeError) as error:  # A closed client has no methods.
            raise ConnectionError("The Dask scheduler has gone.") from error

    def _seats(self, stopped: Callable[[], bool]) -> list[str]:
        """A worker for each thread, with every worker's first before any worker's second."""
        for looks in count():
            self._count_workers()
            if self._threads_of:
                break
            if stopped():
                raise ConnectionError("The Dask cluster has no workers.")
            if not looks:
                tell(["Waiting for a worker to join the cluster."])
            time.sleep(_POLL_SECONDS)
        threads = self._threads_of
        rounds = range(max(threads.values()))
        return [worker for seat in rounds for worker in threads if seat < threads[worker]]

    def _count_workers(self) -> None:
        """New workers come last, so chains stay where they are, and the idlest of them first."""
        present = self._present()
        while self._threads_of.keys() - present.keys():
            self._threads_of = {name: present[name] for name in self._threads_of if name in present}
            # A batch system ends its jobs one by one, and no task is to blame for those losses.
            time.sleep(_SETTLING_SECONDS)
            present = self._present()
        if new := [worker for worker in present if worker not in self._threads_of]:
            busy = self._client.processing()
            random.shuffle(new)  # Runs that start together must not all choose the same ones.
            for worker in sorted(new, key=lambda name: len(busy.get(name, ())) / present[name]):
                if self._admits(worker):
                    self._threads_of[worker] = present[worker]

    def _admits(self, worker: str) -> bool:
        """False for a worker that has gone again."""
        if worker.startswith("inproc:"):
            raise InputError(
                "The Dask workers are threads of this process. Start them as processes, or leave "
                "out `scheduler`: a run uses this machine's threads anyway."
            )

        def run(*call: Any) -> Any:
            return self._client.run(*call, workers=[worker])[worker]

        try:
            _check_versions(f"Worker {worker}", run, _PACKAGES)
        except OSError:
            return False
        return True


def _check_versions(who: str, run: Callable[..., str], packages: Iterable[str]) -> None:
    for package in packages:
        try:
            theirs = f"{package} {run(version, package)}"
        except PackageNotFoundError:
            theirs = f"no {package}"
        if theirs != (ours := f"{package} {version(package)}"):
            raise InputError(
                f"{who} has {theirs}, but this run has {ours}. Start the scheduler and every "
                "worker from the same environment as this run."
            )


def _note_loss(worker: str, losses: int, stopped: bool) -> None:
    if stopped:
        raise ConnectionError(f"Worker {worker} was lost.")
    if losses >= _MOST_LOSSES:
        raise ConnectionError(
            f"{losses} workers were lost on the same task, the last at {worker}. If their logs say "
            "that they ran out of memory, give them more, and start them with --memory-limit 0."
        )
    tell([f"Worker {worker} was lost, so another repeats its task."])


def _open(parcel: bytes) -> Any:
    repeatable_algebra()  # For good: the limit is the process's, and its tasks overlap.
    return pickle.loads(parcel)


def _run(parcel: bytes, *shared: Any) -> bytes:
    function, task = pickle.loads(parcel)
    values = iter(shared)
    result = function(*(next(values) if each is ... else each for each in task))
    return packed(list(result) if isinstance(result, Iterator) else result)
