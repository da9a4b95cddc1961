"""Several small jobs in one transaction, for a task that sets `shares_transactions`.

Each job still does its own recheck and `apply`, one after the other, so the result is that of
committing them in a row. If anything at all goes wrong, none of it is kept and each job starts
its step again alone.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.records import to_record
from ifcurrent.backends.retrying import Progress
from ifcurrent.backends.sql import SqlBackend
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.decision import Decision
from ifcurrent.guard.runtime import Turns, is_own_fault, sleep
from ifcurrent.jobs.claims import STAND_IN, Claim, LeaseLost

T = TypeVar("T")

MAX_SEATS = 50
LINGER = 0.0005

_FINISH = sa.text(f"""
    WITH record AS (
        INSERT INTO ifcurrent_decisions
        SELECT * FROM json_populate_recordset(NULL::ifcurrent_decisions, CAST(:records AS json))
        RETURNING id, job_id, decided_at
    )
    INSERT INTO ifcurrent_jobs AS job (id, fence, decision_id, finished_at, {", ".join(STAND_IN)})
    SELECT job_id, -CAST(CAST(:fences AS json) ->> id AS int), id, decided_at,
           {", ".join(STAND_IN.values())}
    FROM record
    ON CONFLICT (id) DO UPDATE SET
        state = 'done', outcome = 'APPLIED', code = NULL, error = NULL,
        decision_id = excluded.decision_id, finished_at = excluded.finished_at
    WHERE job.fence = -excluded.fence AND job.state = 'running'
    RETURNING fence > 0""")


class SharedUnit:
    """A PostgreSQL transaction that saves up its jobs' bookkeeping for one last statement."""

    def __init__(self, unit: SqlUnit) -> None:
        self._unit = unit
        self._records: list[dict[str, Any]] = []
        self._fences: dict[str, int] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._unit, name)

    def reserve(self, decision: Decision, keep_until: float) -> None:
        """A ticket that was decided before breaks the primary key, and is then replayed alone."""
        self._records.append(to_record(decision, keep_until))

    def end(self, claim: Claim, decision: Decision) -> None:
        self._fences[decision.id] = claim.fence

    def write_up(self) -> None:
        saved = {"records": self._records, "fences": self._fences}
        values = {name: msgspec.json.encode(value).decode() for name, value in saved.items()}
        if sum(self._unit.connection.scalars(_FINISH, values)) != len(self._records):
            raise LeaseLost


@dataclass
class _Seat:
    body: Callable[[Any], Any]
    taken: bool = False
    returned: list[Any] = field(default_factory=list)


class _Lane:
    """Whoever's turn it is takes along all who have arrived meanwhile."""

    def __init__(self, backend: SqlBackend, mode: Mode) -> None:
        self._backend = backend
        self._mode = mode
        self._turns = Turns(backend.runtime)
        self._waiting: deque[_Seat] = deque()

    def run(self, body: Callable[[Any], T]) -> T:
        seat = _Seat(body)
        self._waiting.append(seat)
        with self._turns.take(None):
            while not seat.taken:
                self._depart()
        return seat.returned[0] if seat.returned else self._backend.run(body, self._mode)

    def _depart(self) -> None:
        arrived = 0
        while arrived < len(self._waiting) < MAX_SEATS:  # For as long as others keep coming.
            arrived = len(self._waiting)
            sleep(self._backend.runtime, LINGER)
        # Nobody joins later: the snapshot has to be newer than each job's claim or result.
        seats = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_SEATS))]
        for seat in seats:
            seat.taken = True
        saving_up = self._backend.is_postgres and self._mode is not Mode.SNAPSHOT
        try:
            with self._backend.open(self._mode, Progress()) as unit:
                shared = SharedUnit(unit) if saving_up else unit
                values = [seat.body(shared) for seat in seats]
                if isinstance(shared, SharedUnit):
                    shared.write_up()
        except BaseException as error:
            # A fault happens again to the job it belongs to, when that is alone.
            if not is_own_fault(error):
                raise
        else:
            for seat, value in zip(seats, values, strict=True):
                seat.returned.append(value)


class Convoy:
    """Stands in for the backend, for the jobs of one task."""

    def __init__(self, backend: SqlBackend) -> None:
        self._backend = backend
        self.snapshot = _Lane(backend, Mode.SNAPSHOT).run
        self._commits = _Lane(backend, Mode.SERIAL)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def commit(self, body: Callable[[Any], T], *, gated: bool) -> T:
        # These tasks have no scopes, so a gated commit only records a refusal or a skip.
        return self._backend.commit(body, gated=True) if gated else self._commits.run(body)
