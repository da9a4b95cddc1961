from pathlib import Path

from fastapi import APIRouter

from ifcurrent_apps.rules.delivery.importing import import_rules
from ifcurrent_apps.rules.scanning.periodic import enqueue_rescan
from ifcurrent_apps.rules.web.visit import Given, Served
from ifcurrent_apps.rules.workspaces import repositories, setup
from ifcurrent_apps.rules.workspaces.repositories import Registered
from ifcurrent_apps.rules.workspaces.setup import Project
from ifcurrent_apps.site import web
from ifcurrent_apps.site.errors import Invalid

router = APIRouter(tags=["Workspaces"])


class Named(Given):
    name: str


class NewRepository(Given):
    """`path` is that of a clone on the server. Without a project, it gets one of its own."""

    path: str
    project_id: web.Id | None = None


@router.post("/workspaces", status_code=201)
def create_workspace(service: Served, me: web.Admin, given: Named) -> web.Person:
    """You become its admin. Move your session there with `PUT /api/me/tenant`."""
    return setup.create_workspace(service, me, given.name)


@router.get("/projects")
def list_projects(engine: web.Database, me: web.SignedIn) -> list[Project]:
    with engine.connect() as tx:
        return setup.list_projects(tx, me)


@router.post("/projects", status_code=201)
def create_project(service: Served, me: web.Admin, given: Named) -> Project:
    return setup.create_project(service, me, given.name)


@router.get("/repositories")
def list_repositories(engine: web.Database, me: web.SignedIn) -> list[Registered]:
    with engine.connect() as tx:
        return repositories.list_repositories(tx, me)


@router.post("/repositories", status_code=201)
def register_repository(service: Served, me: web.Admin, given: NewRepository) -> Registered:
    """Its rules are imported at once. The first scan, which reads all history, is queued."""
    if not Path(given.path).is_absolute():
        raise Invalid("Give the clone's full path on the server.", field="path")
    clone = repositories.register_repository(service, me, given.path, project=given.project_id)
    enqueue_rescan(service, me, clone.id)
    import_rules(service, me, clone.id)
    return clone


@router.get("/repositories/{repository_id}")
def get_repository(engine: web.Database, me: web.SignedIn, repository_id: web.Id) -> Registered:
    with engine.connect() as tx:
        return repositories.get_repository(tx, me, repository_id)


@router.delete("/repositories/{repository_id}", status_code=204)
def remove_repository(service: Served, me: web.Admin, repository_id: web.Id) -> None:
    """The rules imported from it are retired. Its files stay as they are."""
    repositories.remove_repository(service, me, repository_id)
