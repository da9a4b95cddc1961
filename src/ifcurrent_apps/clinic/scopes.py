"""The gates that a booking or a plan holds between its last check and its commit."""

import ifcurrent
from ifcurrent_apps.clinic.appointments.tables import appointments
from ifcurrent_apps.clinic.clinics.tables import clinics, closures, opening_hours
from ifcurrent_apps.clinic.providers.tables import (
    absences,
    provider_specialties,
    providers,
    shifts,
    weekly_shifts,
)
from ifcurrent_apps.clinic.treatments.tables import (
    downtime,
    equipment,
    treatment_equipment,
    treatments,
)

clinic_scope = ifcurrent.Scope(
    "clinic",
    clinics.c.id,
    opening_hours.c.clinic_id,
    closures.c.clinic_id,
    providers.c.clinic_id,
    provider_specialties.c.clinic_id,
    weekly_shifts.c.clinic_id,
    shifts.c.clinic_id,
    absences.c.clinic_id,
    treatments.c.clinic_id,
    equipment.c.clinic_id,
    treatment_equipment.c.clinic_id,
    downtime.c.clinic_id,
    appointments.c.clinic_id,
)

# A patient may visit two clinics, so no clinic's gate can keep them in one place at a time.
patient_scope = ifcurrent.Scope("patient", appointments.c.patient_id)
