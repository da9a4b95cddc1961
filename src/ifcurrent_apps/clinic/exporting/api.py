from typing import Annotated

from fastapi import APIRouter, Query, Response

from ifcurrent_apps.clinic.clinics.clock import between
from ifcurrent_apps.clinic.exporting import files
from ifcurrent_apps.clinic.exporting.records import Format, Kind
from ifcurrent_apps.clinic.web.fields import Day
from ifcurrent_apps.clinic.web.visit import AtDesk
from ifcurrent_apps.site import web

router = APIRouter(tags=["Files"])

_FILES = {
    Format.JSON: ("json", "application/json"),
    Format.CSV: ("csv", "text/csv"),
    Format.ICS: ("ics", "text/calendar"),
    Format.FHIR: ("fhir.json", "application/fhir+json"),
}


@router.get("/export", responses={200: {"content": {media: {} for _, media in _FILES.values()}}})
def export(
    me: web.Admin,
    desk: AtDesk,
    kind: Kind,
    form: Annotated[Format, Query(alias="format")] = Format.JSON,
    first: Annotated[Day, Query(alias="from")] = None,
    last: Annotated[Day, Query(alias="to")] = None,
) -> Response:
    """A file that imports again. Without dates, of all time."""
    span = between(first, last, desk.clinic.zone)
    with desk.engine.connect() as tx:
        text = files.export(tx, desk.clinic, kind, form, now=desk.now, span=span)
    suffix, media_type = _FILES[form]
    headers = {"Content-Disposition": f'attachment; filename="{kind}.{suffix}"'}
    return Response(files.as_bytes(text, form), headers=headers, media_type=media_type)
