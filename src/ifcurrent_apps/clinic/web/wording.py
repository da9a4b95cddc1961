"""Template filters that say instants as the clinic's wall clock and calendar do."""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import Any

from jinja2 import pass_context
from jinja2.runtime import Context

from ifcurrent_apps.clinic.names import Named


@pass_context
def local(context: Context, moment: datetime) -> datetime:
    return moment.astimezone(context["request"].state.desk.clinic.zone)


@pass_context
def clock(context: Context, moment: datetime) -> str:
    """09:30"""
    return f"{local(context, moment):%H:%M}"


@pass_context
def day(context: Context, moment: date) -> str:
    """Mon 2 Mar 2026"""
    on = local(context, moment) if isinstance(moment, datetime) else moment
    return f"{on:%a} {on.day} {on:%b %Y}"


@pass_context
def when(context: Context, moment: datetime) -> str:
    """Mon 2 Mar 2026, 09:30"""
    return f"{day(context, moment)}, {clock(context, moment)}"


def options(named: Iterable[Named]) -> list[tuple[int, str]]:
    """For `ui.select`."""
    return [(each.id, each.name) for each in named]


FILTERS: dict[str, Callable[..., Any]] = {
    "local": local,
    "clock": clock,
    "day": day,
    "when": when,
    "options": options,
}
