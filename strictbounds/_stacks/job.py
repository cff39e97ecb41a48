"""Solving a stack in chunks. A chunk is a function of its number, so any worker can take it."""

import json
import math
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .._solvers.route import Inquiry
from .._support.checkpoint import Checkpoint
from .._support.errors import InputError
from ..files._formats import is_path
from ..files._records import Record, records_of
from ..files._settings import Settings
from .attempt import Attempt, Methods, notes_of
from .soundings import Soundings
from .staging import in_groups

MAX_CHUNK = 256  # soundings
REHEARSALS = 200  # at the start of the file, and as many again spread over it
MIN_CHUNKS = 32  # so that a short stack is still shared between workers

Read = TypeVar("Read")
Found = TypeVar("Found")

_held = threading.local()  # .token and .soundings: the file that this thread has open


def chunk_size(soundings: Soundings) -> int:
    """It does not depend on the workers, so a run can resume with another number of them."""
    wanted = min(MAX_CHUNK, math.ceil(len(soundings) / MIN_CHUNKS))
    return soundings.stored_together * math.ceil(wanted / soundings.stored_together)


def portable_source(soundings: Soundings) -> Any:
    """What a worker in another folder can open."""
    return Path(soundings.source).resolve() if is_path(soundings.source) else soundings.source


def first_success(soundings: Soundings, read: Callable[[int], Read], solve: Callable[[Read], Found]) -> Found:
    """Read and solve the first good sounding.

    Faults of the file or the options stop the run here, and the engine compiles before any worker starts.
    """
    cause = ""
    count = len(soundings)
    tried = sorted({*range(min(count, REHEARSALS)), *range(0, count, math.ceil(count / REHEARSALS))})
    for index in tried:
        sounding = None
        try:
            sounding = read(index)
            return solve(sounding)
        except Exception as error:
            if sounding is not None or not cause:  # a fault in solving says more than one in reading
                cause = str(error)
    raise InputError(f"no sounding of {soundings.label} can be solved ({len(tried):,} tried): {cause}")


def rehearse(soundings: Soundings, asked: Methods) -> tuple[Methods, tuple[Record, ...]]:
    """The methods to use and a sample of their rows, from the first good sounding."""

    def solve(inquiry: Inquiry) -> tuple[Methods, tuple[Record, ...]]:
        methods = asked.for_problem(inquiry.problem)
        solvers = methods.solvers(inquiry)
        rows = records_of("", {name: inquiry.answer(solver) for name, solver in solvers.items()})
        # The sample stands for other soundings, so it keeps the guarantee that a rejection would void.
        return methods, tuple(row._replace(guarantee=str(solvers[row.method].guarantee)) for row in rows)

    return first_success(soundings, partial(asked.inquiry, soundings), solve)


@dataclass(frozen=True, eq=False)
class ChunkedJob(ABC):
    """The work of one run. It holds the file's path and no open handle, so it travels to any worker."""

    source: Any
    settings: Settings
    size: int
    token: str = field(default_factory=lambda: uuid.uuid4().hex, kw_only=True)

    @abstractmethod
    def __call__(self, number: int) -> dict[str, Any]:
        """One chunk."""

    @contextmanager
    def running(
        self,
        soundings: Soundings,
        n_jobs: int | None,
        progress: bool | None,
        checkpoint: Checkpoint | None = None,
    ) -> Iterator[Iterator[Mapping[str, Any]]]:
        """Every chunk, in order. Those that run in this thread use `soundings`, which is open already."""
        from .._support.runner import run_chunks

        chunks = run_chunks(
            self,
            math.ceil(len(soundings) / self.size),
            n_jobs=n_jobs,
            prefer="processes",
            checkpoint=checkpoint,
            progress=progress,
            unit="soundings",
            total=len(soundings),
        )
        _held.token, _held.soundings = self.token, soundings
        try:
            with closing(chunks):
                yield chunks
        finally:
            _held.token = _held.soundings = None

    def _positions(self, soundings: Soundings, number: int) -> range:
        return range(len(soundings))[number * self.size : (number + 1) * self.size]

    @contextmanager
    def _opened(self) -> Iterator[Soundings]:
        if getattr(_held, "token", None) == self.token:
            yield _held.soundings
        elif (soundings := Soundings(self.source, self.settings)).random_access:
            with soundings:  # an idle worker must not keep HDF5's lock on the file
                yield soundings
        else:  # opening it again would mean decompressing or parsing it again
            _held.token, _held.soundings = self.token, soundings
            yield soundings


@dataclass(frozen=True, eq=False)
class StackJob(ChunkedJob):
    """A stack's rows of results."""

    methods: Methods
    sample: tuple[Record, ...]  # the rows of one good sounding

    @cached_property
    def blanks(self) -> list[Record]:
        """The rows of a sounding that failed, less its identifier and reason."""
        return [row._replace(**Record._field_defaults) for row in self.sample]

    def __call__(self, number: int) -> dict[str, Any]:
        records: list[Record] = []
        notes: dict[str, None] = {}
        with self._opened() as soundings:
            positions = self._positions(soundings, number)
            for group in in_groups(Attempt(soundings, index, self.methods) for index in positions):
                self._solve(group)
                for attempt in group:
                    records += attempt.records(self.blanks)
                    notes |= dict.fromkeys(notes_of(attempt.results))
        return {"json": np.frombuffer(json.dumps([records, list(notes)]).encode(), np.uint8)}

    def _solve(self, group: list[Attempt]) -> None:
        """Take the whole group through each stage."""
        for attempt in group:
            attempt.run(attempt.prepare)
        for method in self.methods.chosen:
            for attempt in group:
                attempt.run(attempt.solve, method)
        for attempt in group:
            attempt.run(attempt.tabulate)


def unpack(chunk: Mapping[str, Any]) -> tuple[list[Record], list[str]]:
    """The rows and notes of a chunk."""
    rows, notes = json.loads(chunk["json"].tobytes())
    return [Record(*row) for row in rows], notes
