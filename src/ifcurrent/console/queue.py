"""Finding the items of the queue. Every query reads a bounded range of one index."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias

import sqlalchemy as sa

from ifcurrent.backends.schema import items
from ifcurrent.console.filters import Filters
from ifcurrent.console.items import View
from ifcurrent.guard.decision import Outcome
from ifcurrent.observation.audience import EVERYONE, indexable, scopes_in
from ifcurrent.observation.lanes import Lane

Place: TypeAlias = tuple[float, str]
"""An item's time and id. The queue is in descending order of these."""

NEEDING_A_PERSON: list[Outcome] = [
    o for o in Outcome if o not in (Outcome.APPLIED, Outcome.SKIPPED)
]
COUNTED_UP_TO = 200

_MESSAGES = {Outcome.RETRYABLE: Lane.RETRYABLE_MESSAGE, Outcome.FAILED: Lane.FAILED_MESSAGE}


@dataclass(frozen=True)
class Queue:
    view: View
    filters: Filters

    def newest(self, outcomes: Iterable[Outcome], limit: int) -> list[Place]:
        scope, audience = self.filters.scope, self.view.audience
        # Walking another's items in vain would take a time that tells how many there are.
        if scope and not audience.sees([scope, *(audience.scopes or ())]):
            return []
        files = [indexable(scope)] if scope else audience.files
        found = {
            place
            for outcome in outcomes
            for lane in self._lanes(outcome)
            for file in files
            for place in islice(self._walk(file, lane, limit), limit)
        }
        return sorted(found, reverse=True)[:limit]

    def count(self, outcome: Outcome) -> int:
        """Count from the top of the queue, up to COUNTED_UP_TO."""
        whole = replace(self, filters=replace(self.filters, cursor=None))
        return len(whole.newest([outcome], COUNTED_UP_TO))

    def _lanes(self, outcome: Outcome) -> list[Lane]:
        silent = self.view.vitals.leader_is_silent
        if outcome is Outcome.DEGRADED_REVIEW:
            return [Lane.PARKED, Lane.UNPROVEN, *(_MESSAGES.values() if silent else ())]
        if outcome in _MESSAGES and not silent:
            return [Lane(outcome), _MESSAGES[outcome]]
        return [Lane(outcome)]

    def _walk(self, file: str, lane: Lane, step: int) -> Iterator[Place]:
        filters, audience = self.filters, self.view.audience
        until: Place = (1e18 if filters.until is None else filters.until, "")
        at, id_ = min(filters.cursor or until, until)
        query = _range(filters.task is not None, audience.scopes is not None)
        wanted = {"scope": file, "lane": lane.value, "since": filters.since or 0.0, "step": step}
        wanted["task"] = indexable(filters.task or "")
        while True:
            rows = self.view.unit.connection.execute(query, wanted | {"at": at, "id": id_}).all()
            for at, id_, scopes in rows:
                if scopes is None or audience.sees(scopes_in(scopes)):
                    yield at, id_
            if len(rows) < step:
                return


@lru_cache
def _range(by_task: bool, with_scopes: bool) -> sa.Select[Any, Any, Any]:
    c, whole = items.c, items.alias("whole")
    scopes = sa.select(whole.c.scopes).where(whole.c.id == c.id, whole.c.scope == EVERYONE)
    query = sa.select(c.at, c.id, scopes.scalar_subquery() if with_scopes else sa.null()).where(
        c.scope == sa.bindparam("scope"),
        c.lane == sa.bindparam("lane"),
        c.at >= sa.bindparam("since"),
        sa.tuple_(c.at, c.id) < sa.tuple_(sa.bindparam("at"), sa.bindparam("id", type_=sa.Text)),
        *([c.task == sa.bindparam("task")] if by_task else []),
    )
    return query.order_by(c.at.desc(), c.id.desc()).limit(sa.bindparam("step", type_=sa.Integer))
