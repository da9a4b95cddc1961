"""The query for a selection of decisions."""

from functools import cache
from typing import Any

import sqlalchemy as sa

from ifcurrent.backends.schema import decisions
from ifcurrent.guard import clock
from ifcurrent.guard.backend import Selection
from ifcurrent.guard.decision import Decision, Outcome


def query_for(selection: Selection) -> tuple[sa.Select[Any], dict[str, Any]]:
    before = selection.before
    values: dict[str, Any] = {name: getattr(selection, name) for name in ("task", "key", "job_id")}
    if selection.since:
        values["since"] = clock.seconds_of(selection.since, "since")
    if isinstance(before, Decision):
        values |= {"until": before.decided_at.timestamp(), "id": before.id}
    elif before:
        values["before"] = clock.seconds_of(before, "before")
    values = {name: value for name, value in values.items() if value is not None}
    return _query(tuple(values), selection.outcome), values | {"limit": selection.limit}


@cache
def _query(given: tuple[str, ...], outcome: Outcome | None) -> sa.Select[Any]:
    c, value = decisions.c, sa.bindparam
    conditions = {name: c[name] == value(name) for name in ("task", "key", "job_id")} | {
        "since": c.decided_at >= value("since"),
        "before": c.decided_at < value("before"),
        "until": c.decided_at <= value("until"),
        "id": (c.decided_at < value("until")) | (c.id < value("id")),
    }
    query = sa.select(decisions).where(*(conditions[name] for name in given))
    if outcome:
        # Spelt out, so that the planner can tell that a partial index applies.
        query = query.where(c.outcome == sa.literal_column(f"'{outcome.value}'"))
    return query.order_by(c.decided_at.desc(), c.id.desc()).limit(value("limit", type_=sa.Integer))
