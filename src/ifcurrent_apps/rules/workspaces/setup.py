"""Making and finding workspaces and their projects."""

from dataclasses import dataclass

import sqlalchemy as sa

from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.rules.workspaces.roles import ADMIN, ROLES, require
from ifcurrent_apps.rules.workspaces.tables import projects
from ifcurrent_apps.site import accounts
from ifcurrent_apps.site.accounts import Person
from ifcurrent_apps.site.credentials import fold, tidy_name
from ifcurrent_apps.site.database import exclusive
from ifcurrent_apps.site.errors import Conflict, NotFound
from ifcurrent_apps.site.tables import tenants


@dataclass(frozen=True)
class Project:
    id: int
    workspace_id: int
    name: str


def create_workspace(service: Service, actor: Person, name: str) -> Person:
    """Make a further workspace, and return the actor as its admin."""
    require(actor, ADMIN, "make a workspace")
    with exclusive(service.engine, "accounts") as tx:
        if workspace_named(tx, name) is not None:
            raise Conflict("NAME_TAKEN", f"There is a workspace called {name}.", field="name")
        admin = accounts.admit(tx, ROLES, accounts.add_tenant(tx, name), actor.name, ADMIN)
        Edit(tx, admin.tenant_id, admin.id).record("workspace.created", admin.tenant_name)
        return admin


def workspace_named(tx: sa.Connection, name: str) -> int | None:
    known = tx.execute(tenants.select().order_by(tenants.c.id))
    return next((row.id for row in known if fold(row.name) == fold(name)), None)


def list_projects(tx: sa.Connection, actor: Person) -> list[Project]:
    query = projects.select().filter_by(workspace_id=actor.tenant_id).order_by(projects.c.name)
    return [Project(**row) for row in tx.execute(query).mappings()]


def get_project(tx: sa.Connection, actor: Person, which: int | str) -> Project:
    """Find a project of the actor's workspace by id or by name."""
    for project in list_projects(tx, actor):
        if which == project.id or (isinstance(which, str) and fold(which) == fold(project.name)):
            return project
    raise NotFound(f"There is no project {which} in this workspace.")


def create_project(service: Service, actor: Person, name: str) -> Project:
    require(actor, ADMIN, "make a project")

    def create(edit: Edit) -> Project:
        if any(fold(name) == fold(project.name) for project in list_projects(edit.tx, actor)):
            raise Conflict("NAME_TAKEN", f"There is a project called {name}.", field="name")
        return add_project(edit, name)

    return service.change(actor, create)


def add_project(edit: Edit, name: str) -> Project:
    insert = projects.insert().values(workspace_id=edit.workspace_id, name=tidy_name(name))
    project = Project(**edit.tx.execute(insert.returning(projects)).mappings().one())
    edit.record("project.created", project.name)
    return project
