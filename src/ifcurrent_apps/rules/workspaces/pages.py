from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ifcurrent_apps.rules.findings.findings import list_findings
from ifcurrent_apps.rules.web.visit import Served
from ifcurrent_apps.rules.workspaces import api
from ifcurrent_apps.rules.workspaces.setup import get_project
from ifcurrent_apps.site import accounts, web

router = APIRouter()


@router.get("/")
def start(request: Request, engine: web.Database, me: web.SignedIn) -> Response:
    is_empty = not api.list_repositories(engine, me)
    return web.redirect(request, "/repositories" if is_empty else "/findings")


@router.get("/workspace")
def workspace_page(request: Request, engine: web.Database, me: web.Admin) -> Response:
    with engine.connect() as tx:
        memberships = accounts.memberships_of(tx, me.id)
    projects, clones = api.list_projects(engine, me), api.list_repositories(engine, me)
    return web.render(
        request, "workspace.html", memberships=memberships, projects=projects, repositories=clones
    )


@router.post("/workspaces")
def create_workspace_form(
    request: Request, service: Served, me: web.Admin, name: Annotated[str, Form()]
) -> Response:
    admin = api.create_workspace(service, me, api.Named(name=name))
    return web.redirect(request, "/workspace", f"{admin.tenant_name} is ready to switch to.")


@router.post("/projects")
def create_project_form(
    request: Request, service: Served, me: web.Admin, name: Annotated[str, Form()]
) -> Response:
    project = api.create_project(service, me, api.Named(name=name))
    return web.redirect(request, "/workspace", f"Made the project {project.name}.")


@router.get("/repositories")
def repositories_page(request: Request, engine: web.Database, me: web.SignedIn) -> Response:
    clones, projects = api.list_repositories(engine, me), api.list_projects(engine, me)
    return web.render(request, "repositories.html", repositories=clones, projects=projects)


@router.post("/repositories")
def register_repository_form(
    request: Request,
    service: Served,
    me: web.Admin,
    path: Annotated[str, Form()],
    project_id: Annotated[web.Id | None, Form()] = None,
) -> Response:
    given = api.NewRepository(path=path.strip(), project_id=project_id)
    clone = api.register_repository(service, me, given)
    return web.redirect(request, f"/repositories/{clone.id}", "Its rules are imported.")


@router.get("/repositories/{repository_id}")
def repository_page(
    request: Request, engine: web.Database, me: web.SignedIn, repository_id: web.Id
) -> Response:
    clone = api.get_repository(engine, me, repository_id)
    with engine.connect() as tx:
        project = get_project(tx, me, clone.project_id)
        found = list_findings(tx, me, repository_id=clone.id)
    return web.render(request, "repository.html", repository=clone, project=project, findings=found)


@router.post("/repositories/{repository_id}/remove")
def remove_repository_form(
    request: Request, service: Served, me: web.Admin, repository_id: web.Id
) -> Response:
    api.remove_repository(service, me, repository_id)
    return web.redirect(request, "/repositories", "The repository is no longer watched.")
