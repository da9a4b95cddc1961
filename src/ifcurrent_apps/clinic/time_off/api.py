from dataclasses import dataclass

from fastapi import APIRouter, Response
from fastapi.encoders import jsonable_encoder
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from ifcurrent_apps.clinic.clinics.access import Desks
from ifcurrent_apps.clinic.clinics.clock import between
from ifcurrent_apps.clinic.clinics.closures import add_closure
from ifcurrent_apps.clinic.desk import Desk
from ifcurrent_apps.clinic.planning.api import Days, Misfit
from ifcurrent_apps.clinic.planning.misfits import days_to_plan
from ifcurrent_apps.clinic.providers.absences import add_absence
from ifcurrent_apps.clinic.providers.setup import find_provider
from ifcurrent_apps.clinic.schedule import Span
from ifcurrent_apps.clinic.time_off import entries
from ifcurrent_apps.clinic.time_off.entries import ABSENCE, CLOSURE, DOWNTIME, KINDS, Entry, Kind
from ifcurrent_apps.clinic.treatments.equipment import add_downtime, find_equipment
from ifcurrent_apps.clinic.web.fields import First, Last, Reference, Text
from ifcurrent_apps.clinic.web.visit import AtDesk, Staff
from ifcurrent_apps.site import web

router = APIRouter(tags=["Absences, closures and downtime"])


class Period(BaseModel, extra="forbid"):
    start: Text = Field(description="A date, or a time in ISO 8601.")
    end: Text | None = Field(None, description="A date is included. By default, the first day.")
    reason: Text = ""

    def span(self, desk: Desk) -> Span:
        return entries.span_of(self.start, self.end, desk.clinic.zone)


class NewClosure(Period):
    def add(self, tx: Connection, desk: Desk) -> int:
        return add_closure(tx, desk.clinic.id, self.span(desk), self.reason)


class NewAbsence(Period):
    provider: Reference

    def add(self, tx: Connection, desk: Desk) -> int:
        provider = find_provider(tx, desk.clinic.id, self.provider)
        return add_absence(tx, provider, self.span(desk), self.reason)


class NewDowntime(Period):
    equipment: Reference
    units: int = 1

    def add(self, tx: Connection, desk: Desk) -> int:
        item = find_equipment(tx, desk.clinic.id, self.equipment)
        return add_downtime(tx, item, self.span(desk), self.units, self.reason)


New = NewAbsence | NewClosure | NewDowntime


@dataclass(frozen=True)
class Recorded(Entry):
    hits: list[Misfit]
    to_plan: Days

    @staticmethod
    def of(tx: Connection, desk: Desk, kind: Kind, entry_id: int) -> "Recorded":
        it = entries.entry(tx, desk, kind, entry_id)
        hits = [Misfit.of(each, desk) for each in entries.hit_by(tx, desk, it)]
        return Recorded(**vars(it), hits=hits, to_plan=Days(*days_to_plan(desk, it.span)))


@router.post("/absences", status_code=201, response_model=Recorded)
def record_absence(me: Staff, desk: AtDesk, once: web.Once, given: NewAbsence) -> Response:
    """Nobody moves yet: the answer lists whom it `hits`, and the days `to_plan`."""
    return _record(desk, once, ABSENCE, given)


@router.post("/closures", status_code=201, response_model=Recorded)
def record_closure(me: Staff, desk: AtDesk, once: web.Once, given: NewClosure) -> Response:
    return _record(desk, once, CLOSURE, given)


@router.post("/downtime", status_code=201, response_model=Recorded)
def record_downtime(me: Staff, desk: AtDesk, once: web.Once, given: NewDowntime) -> Response:
    return _record(desk, once, DOWNTIME, given)


def _record(desk: Desk, once: web.Once, kind: Kind, given: New) -> Response:
    def write(tx: Connection) -> Response:
        it = Recorded.of(tx, desk, kind, given.add(tx, desk))
        return JSONResponse(jsonable_encoder(it), 201, {"Location": f"/api{it.path}"})

    return desk.transact(once.around(write))


def _add_routes(kind: Kind) -> None:
    @router.get(kind.path, summary=f"List {kind.table.name}")
    def listing(
        me: Staff,
        desk: AtDesk,
        first: First = None,
        last: Last = None,
    ) -> list[Entry]:
        span = between(first or desk.today, last, desk.clinic.zone)
        with desk.engine.connect() as tx:
            return entries.entries(tx, desk, kind, span)

    @router.get(kind.path + "/{entry_id}", summary=f"Whom this {kind.rule} hits")
    def show(me: Staff, desks: Desks, entry_id: web.Id) -> Recorded:
        desk = desks.owning(kind.table, entry_id, kind.rule)
        with desk.engine.connect() as tx:
            return Recorded.of(tx, desk, kind, entry_id)

    @router.delete(kind.path + "/{entry_id}", status_code=204, summary=f"Remove {kind.rule}")
    def remove(me: Staff, desks: Desks, entry_id: web.Id) -> None:
        entries.remove(desks.owning(kind.table, entry_id, kind.rule), kind, entry_id)


for _kind in KINDS:
    _add_routes(_kind)
