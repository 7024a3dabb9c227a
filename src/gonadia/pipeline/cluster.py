"""Analyse inputs on the workers of a dask cluster. They only read; the results come back to be stored."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import dask
import distributed

from gonadia import __version__
from gonadia.errors import GonadiaError, InputError, OutputError
from gonadia.images.sources import Source, current_hash
from gonadia.models.device import provider_for
from gonadia.models.folder import Model
from gonadia.models.network import on_device
from gonadia.parallel import core_count
from gonadia.pipeline.analysis import Result, analyse
from gonadia.pipeline.job import Job
from gonadia.study.identity.picture import Picture
from gonadia.study.method import Method
from gonadia.testis.protocol import Protocol

CONNECT_S = 10
PATIENCE_S = 5  # between looks at whether any worker is left
IN_HAND = 256  # inputs submitted ahead of the one that is stored next
_KEPT = "What was finished is kept"


@contextmanager
def connected(
    address: str, device: str, cores: int | None, note: Callable[[str], None]
) -> Iterator["Cluster"]:
    """`address` is a scheduler's, or the file that it wrote. `cores` is the most that one input may use."""
    if not address.strip():  # dask would start a cluster of its own
        raise GonadiaError("--scheduler needs an address, such as tcp://node01:8786")
    where = {"scheduler_file" if Path(address).is_file() else "address": address}
    log = logging.getLogger("distributed")  # it would repeat, with tracebacks, what we say in one line
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            try:
                client = distributed.Client(**where, timeout=CONNECT_S, set_as_default=False)
            except Exception as error:  # each transport has its own
                raise GonadiaError(f"--scheduler {address}: cannot connect to it: {error}") from error
            with client:
                yield Cluster(client, device, cores, note)
    finally:
        log.setLevel(level)


class Cluster:
    def __init__(
        self, client: distributed.Client, device: str, cores: int | None, note: Callable[[str], None]
    ) -> None:
        self._client, self._device, self._cores, self._note = client, device, cores, note
        try:
            answers = client.run(_check_worker, __version__, device, on_error="return")
        except OSError as error:
            raise GonadiaError(f"cannot reach the cluster's workers: {error}") from error
        for worker, answer in answers.items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):  # else it has just left
                raise GonadiaError(f"worker {worker}: {answer}")

    def analyse(self, job: Job, due: Mapping[Picture, Method]) -> Iterator[Result | InputError]:
        """Yield the results in order, so that the study is written as a local run writes it."""
        # The model travels once, as a task's result: unlike scattered data, that outlives its worker.
        packed = self._client.submit(bytes, pickle.dumps((job.model, job.protocol)))
        pending: deque[distributed.Future] = deque()
        for picture, method in due.items():
            arguments = picture.source, picture.sha256, method, packed, self._device, self._cores
            pending.append(self._client.submit(_run, *arguments, pure=False))
            while pending and (len(pending) > IN_HAND or pending[0].done()):
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def _result(self, future: distributed.Future) -> Result | InputError:
        has_workers = True
        while True:
            try:
                future.exception(PATIENCE_S)  # only waits: fetching a large result may take longer
                return future.result()
            except TimeoutError:
                had_workers, has_workers = has_workers, self._has_workers()
                if had_workers and not has_workers:
                    self._note("Waiting for a worker to join the cluster.")
            except distributed.KilledWorker:
                return InputError("every worker that took it died; they may need more memory")
            except (CancelledError, OSError) as error:
                raise _lost() from error
            except Exception as error:  # whatever a worker that joined late lacks
                raise OutputError(f"a worker cannot run gonadia: {error}. {_KEPT}.") from error

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads())
        except (AttributeError, OSError) as error:  # a client that is reconnecting has no scheduler
            raise _lost() from error


def _lost() -> OutputError:
    return OutputError(f"the scheduler was lost. {_KEPT}; run the command again.")


def _check_worker(version: str, device: str) -> None:
    if version != __version__:
        raise GonadiaError(f"it has gonadia {__version__}, and this command is {version}")
    provider_for(device)


@lru_cache(1)
def _unpacked(packed: bytes, device: str) -> tuple[Model, Protocol | None]:
    model, protocol = pickle.loads(packed)
    return replace(model, networks=on_device(model.networks, device)), protocol


def _run(
    source: Source, sha256: str, method: Method, packed: bytes, device: str, cores: int | None
) -> Result | InputError:
    """On a worker. Its cores are shared out among the inputs that it takes at once."""
    _check_worker(method.version, device)
    worker = distributed.get_worker()
    if current_hash(source.path, source.channel_files) != sha256:
        return InputError(
            f"worker {worker.address} does not see this file at {source.path}; use a shared folder"
        )
    share = max(1, core_count() // worker.state.nthreads)
    return analyse(source, *_unpacked(packed, device), method, min(share, cores or share))
