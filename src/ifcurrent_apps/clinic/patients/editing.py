"""Changing a patient without overwriting what a colleague has just changed."""

import zlib
from dataclasses import astuple, replace
from typing import Any

from sqlalchemy import Connection

from ifcurrent_apps.clinic.patients.setup import Patient, find_patient, update_patient
from ifcurrent_apps.site.database import lock
from ifcurrent_apps.site.errors import StaleVersion


def version_of(patient: Patient) -> int:
    """A checksum, since imports change patients too and keep no count."""
    return zlib.crc32(ascii(astuple(patient)).encode()) % 10**9


def edit_patient(
    tx: Connection, tenant_id: int, patient_id: int, version: int, **values: Any
) -> Patient:
    lock(tx, f"patient {patient_id}")
    stored = find_patient(tx, tenant_id, patient_id)
    if version_of(stored) != version:
        raise StaleVersion("Someone changed this patient meanwhile. Look at the details again.")
    update_patient(tx, tenant_id, replace(stored, **values))
    return find_patient(tx, tenant_id, patient_id)
