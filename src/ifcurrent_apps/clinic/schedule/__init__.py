"""A clinic's schedule as plain values, and the hard rules over it."""

from ifcurrent_apps.clinic.schedule.loading import load, load_around, load_packed
from ifcurrent_apps.clinic.schedule.model import (
    Appointment,
    Clinic,
    Equipment,
    Provider,
    Schedule,
    Shifts,
)
from ifcurrent_apps.clinic.schedule.packing import Packed
from ifcurrent_apps.clinic.schedule.rules import Rule, Rules, Violation
from ifcurrent_apps.clinic.schedule.spans import Hours, Span, days

__all__ = [
    "Appointment",
    "Clinic",
    "Equipment",
    "Hours",
    "Packed",
    "Provider",
    "Rule",
    "Rules",
    "Schedule",
    "Shifts",
    "Span",
    "Violation",
    "days",
    "load",
    "load_around",
    "load_packed",
]
