"""The calendar file that goes with an e-mail."""

from uuid import NAMESPACE_OID, uuid5

import icalendar

from ifcurrent_apps.clinic.notices import model
from ifcurrent_apps.clinic.notices.model import Letter

NAME = "appointment.ics"


def invitation(letter: Letter) -> bytes:
    """With one UID and a rising SEQUENCE, a calendar updates its entry rather than add another."""
    it, clinic = letter.appointment, letter.clinic
    event = icalendar.Event()
    event.add("UID", str(uuid5(NAMESPACE_OID, f"{clinic.id} {it.id} {it.external_id}")))
    event.add("SEQUENCE", it.version)
    event.add("DTSTAMP", model.now())
    event.start, event.end = it.starts_at, it.ends_at
    event.add("SUMMARY", f"Appointment with {it.provider}")
    event.add("LOCATION", clinic.name)
    event.add("STATUS", "CONFIRMED" if letter.kind.invites else "CANCELLED")
    calendar = icalendar.Calendar()
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", "-//ifcurrent//clinic//EN")
    calendar.add_component(event)
    content: bytes = calendar.to_ical()
    return content
