from fastapi import APIRouter

from ifcurrent_apps.rules.scanning.scan import Scanned, scan
from ifcurrent_apps.rules.web.visit import Maintainer, Served
from ifcurrent_apps.site import web

router = APIRouter(tags=["Findings"])


@router.post("/repositories/{repository_id}/scan")
def scan_repository(service: Served, me: Maintainer, repository_id: web.Id) -> Scanned:
    """Import and scan now, and answer with the findings that stand."""
    return scan(service, me, repository_id)
