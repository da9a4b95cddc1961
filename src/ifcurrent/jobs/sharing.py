"""A transaction that several jobs share, which saves up their bookkeeping for its end."""

from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.records import to_record
from ifcurrent.backends.schema import decisions
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.backend import Unit
from ifcurrent.guard.decision import Decision
from ifcurrent.jobs.claims import STAND_IN, Claim, LeaseLost

_APPLIED = "state = 'done', outcome = 'APPLIED', code = NULL, error = NULL"

# An upsert that always conflicts, for the reason given at `claims._fenced`.
_ON_POSTGRES = sa.text(f"""
    WITH record AS (
        INSERT INTO ifcurrent_decisions
        SELECT * FROM json_populate_recordset(NULL::ifcurrent_decisions, CAST(:records AS json))
        RETURNING id, job_id, decided_at
    )
    INSERT INTO ifcurrent_jobs AS job (id, fence, decision_id, finished_at, {", ".join(STAND_IN)})
    SELECT job_id, -CAST(CAST(:fences AS jsonb) ->> id AS int), id, decided_at,
           {", ".join(STAND_IN.values())}
    FROM record
    ON CONFLICT (id) DO UPDATE SET
        {_APPLIED}, decision_id = excluded.decision_id, finished_at = excluded.finished_at
    WHERE job.fence = -excluded.fence AND job.state = 'running'
    RETURNING fence > 0""")
_ON_SQLITE = sa.text(f"""
    UPDATE ifcurrent_jobs SET {_APPLIED}, decision_id = :id, finished_at = :decided_at
    WHERE id = :job_id AND fence = :fence AND state = 'running'""")


@dataclass(frozen=True)
class Seat:
    """The rider of a commit in a shared transaction, where entries are ended all at once."""

    job_id: int

    def __call__(self, unit: Unit, decision: Decision) -> None:
        pass


class SharedUnit:
    def __init__(self, unit: SqlUnit) -> None:
        self.now, self.read, self.call = unit.now, unit.read, unit.call
        self.applied_with, self.shut_out_writers = unit.applied_with, unit.shut_out_writers
        self._connection = unit.connection
        self._reserved: dict[int | None, dict[str, Any]] = {}
        self._records: list[dict[str, Any]] = []
        self._fences: dict[str, int] = {}

    def reserve(self, decision: Decision, keep_until: float) -> None:
        """These tickets are new and have no key, so none can have been decided before."""
        self._reserved[decision.job_id] = to_record(decision, keep_until)

    def end(self, claim: Claim) -> None:
        record = self._reserved[claim.id]
        self._records.append(record)
        self._fences[record["id"]] = claim.fence

    def write_up(self) -> None:
        """Record the jobs that ended, or raise if one of them is no longer its claim's."""
        if self._records and self._write() != len(self._records):
            raise LeaseLost

    def _write(self) -> int:
        if self._connection.dialect.name == "postgresql":
            saved = {"records": self._records, "fences": self._fences}
            values = {name: msgspec.json.encode(value).decode() for name, value in saved.items()}
            return sum(self._connection.scalars(_ON_POSTGRES, values).all())
        self._connection.execute(decisions.insert(), self._records)
        fenced = [record | {"fence": self._fences[record["id"]]} for record in self._records]
        return int(self._connection.execute(_ON_SQLITE, fenced).rowcount)
