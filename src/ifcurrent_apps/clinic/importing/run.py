from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from ifcurrent_apps.clinic.clinics.setup import Clinic
from ifcurrent_apps.clinic.importing.options import Options
from ifcurrent_apps.clinic.importing.report import Report


@dataclass(frozen=True)
class Run:
    """One import under way: where it writes, on whose behalf, and its report so far."""

    tx: Connection
    clinic: Clinic
    options: Options
    by: str
    now: datetime
    report: Report
