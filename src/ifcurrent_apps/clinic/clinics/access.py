"""From the id in a route's path to the desk of the clinic that it belongs to."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy import Table, select

from ifcurrent_apps.clinic.desk import Desk
from ifcurrent_apps.clinic.web.visit import Clinics, Serving, desk_at
from ifcurrent_apps.site.errors import NotFound


@dataclass(frozen=True)
class _Desks:
    request: Request
    service: Serving
    clinics: Clinics

    def owning(self, table: Table, row_id: int, what: str) -> Desk:
        """Another tenant's row is answered like one that does not exist."""
        with self.service.engine.connect() as tx:
            owner = tx.scalar(select(table.c.clinic_id).where(table.c.id == row_id))
        for clinic in self.clinics:
            if clinic.id == owner:
                return desk_at(self.request, clinic)
        raise NotFound(f"There is no {what} {row_id}.")


Desks = Annotated[_Desks, Depends()]
