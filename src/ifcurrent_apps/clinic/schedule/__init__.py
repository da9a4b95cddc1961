"""A clinic's schedule as plain values, and the hard rules over it.

`loading` reads one from the tables. It is left out here, as the planner needs no SQLAlchemy.
"""

from ifcurrent_apps.clinic.schedule.model import (
    Appointment,
    Clinic,
    Equipment,
    Provider,
    Schedule,
    Shifts,
)
from ifcurrent_apps.clinic.schedule.rules import Rule, Rules, Violation
from ifcurrent_apps.clinic.schedule.spans import Hours, Span, days

__all__ = [
    "Appointment",
    "Clinic",
    "Equipment",
    "Hours",
    "Provider",
    "Rule",
    "Rules",
    "Schedule",
    "Shifts",
    "Span",
    "Violation",
    "days",
]
