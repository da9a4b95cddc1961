"""The repositories that a workspace watches. Each is a clone on the machine that we run on."""

import os
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

import sqlalchemy as sa

import ifcurrent
from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.columns import now, storable
from ifcurrent_apps.rules.delivery.tables import placements
from ifcurrent_apps.rules.files import read_rule_files
from ifcurrent_apps.rules.findings.findings import UNSETTLED, FindingStatus
from ifcurrent_apps.rules.findings.tables import findings
from ifcurrent_apps.rules.git.repository import Repository
from ifcurrent_apps.rules.rulebook.tables import rules
from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.rules.workspaces.roles import ADMIN, require
from ifcurrent_apps.rules.workspaces.setup import add_project, get_project, list_projects
from ifcurrent_apps.rules.workspaces.tables import repositories
from ifcurrent_apps.site.accounts import Person, memberships_of
from ifcurrent_apps.site.credentials import fold
from ifcurrent_apps.site.errors import Conflict, Forbidden, NotFound


@dataclass(frozen=True)
class Clone:
    """What a task needs to know of a repository."""

    id: int
    workspace_id: int
    project_id: int
    name: str
    path: str

    def open(self) -> Repository:
        repository = Repository.open(self.path)
        if str(repository.root) != self.path:  # or we would read the repository around it
            raise NotFound(f"{self.path} is no longer a git repository of its own.")
        return repository


@dataclass(frozen=True)
class Registered(Clone):
    scanned_commit: str | None
    scanned_at: datetime | None
    warnings: list[str]


is_watched = repositories.c.removed_at.is_(None)
_CLONES = sa.select(*repositories.c[*Clone.__annotations__]).where(is_watched)


def list_repositories(tx: sa.Connection, actor: Person) -> list[Registered]:
    query = (
        _CLONES.add_columns(*repositories.c["scanned_commit", "scanned_at", "warnings"])
        .filter_by(workspace_id=actor.tenant_id)
        .order_by(repositories.c.name, repositories.c.id)
    )
    return [Registered(**row) for row in tx.execute(query).mappings()]


def get_repository(tx: sa.Connection, actor: Person, repository_id: int) -> Registered:
    for repository in list_repositories(tx, actor):
        if repository.id == repository_id:
            return repository
    raise NotFound(f"There is no repository {repository_id} in this workspace.")


def repository_at(tx: sa.Connection, actor: Person, root: Path) -> Registered | None:
    return next((each for each in list_repositories(tx, actor) if each.path == str(root)), None)


def clones(tx: sa.Connection, workspace_id: int) -> list[Clone]:
    return [Clone(*row) for row in tx.execute(_CLONES.filter_by(workspace_id=workspace_id))]


def read_clone(tx: sa.Connection, workspace_id: int, repository_id: int) -> Clone:
    """For a task's `read`."""
    row = tx.execute(_CLONES.filter_by(workspace_id=workspace_id, id=repository_id)).first()
    if row is None:
        raise ifcurrent.Skip("REPOSITORY_REMOVED")
    return Clone(*row)


def register_repository(
    service: Service, actor: Person, path: str | Path, *, project: int | str | None = None
) -> Registered:
    """Start watching a clone, if we do not yet. A project is made for a new name, or for none."""
    require(actor, ADMIN, "register a repository")
    repository = Repository.open(storable(str(path), "path"))
    root = storable(str(repository.root), "path")
    with service.engine.connect() as tx:
        is_new = repository_at(tx, actor, repository.root) is None
        if is_new:
            _require_unclaimed(tx, actor, root)
    if is_new:
        read_rule_files(repository)  # refuses a clone without any, before it is registered

    def register(edit: Edit) -> Registered:
        if known := repository_at(edit.tx, actor, repository.root):
            if project is not None and _project_id(edit, actor, project) != known.project_id:
                raise Conflict("ALREADY_REGISTERED", f"{root} belongs to another project.")
            return known
        name = _free_name(edit.tx, actor, repository.root.name, as_project=project is None)
        insert = repositories.insert().values(
            workspace_id=actor.tenant_id,
            project_id=_project_id(edit, actor, name if project is None else project),
            name=name,
            path=root,
            warnings=[],
        )
        repository_id = edit.tx.execute(insert.returning(repositories.c.id)).scalar_one()
        edit.record("repository.registered", root)
        return get_repository(edit.tx, actor, repository_id)

    return service.change(actor, register)


def follow_move(service: Service, actor: Person, repository: Repository) -> Registered | None:
    """Recognise a clone whose folder was moved: its old path is gone, and its rules are here."""
    require(actor, ADMIN, "register a repository")
    root = storable(str(repository.root), "path")
    here = {each.text for file in read_rule_files(repository).files for each in file.sections}

    def is_here(tx: sa.Connection, clone: Clone) -> bool:
        texts = set(tx.scalars(sa.select(placements.c.text).filter_by(repository_id=clone.id)))
        return not os.path.lexists(clone.path) and len(texts & here) * 2 > len(texts)

    def follow(edit: Edit) -> Registered | None:
        moved = [each for each in clones(edit.tx, actor.tenant_id) if is_here(edit.tx, each)]
        if len(moved) != 1:
            return None
        _require_unclaimed(edit.tx, actor, root)
        edit.tx.execute(repositories.update().filter_by(id=moved[0].id).values(path=root))
        edit.record("repository.moved", f"{moved[0].path} to {root}")
        return get_repository(edit.tx, actor, moved[0].id)

    return service.change(actor, follow)


def remove_repository(service: Service, actor: Person, repository_id: int) -> None:
    """Stop watching a clone, and retire the rules imported from it. Its files are left alone."""
    require(actor, ADMIN, "remove a repository")

    def remove(edit: Edit) -> None:
        tx, its = edit.tx, {"repository_id": repository_id}
        edit.record("repository.removed", get_repository(tx, actor, repository_id).path)
        tx.execute(rules.update().filter_by(**its, deleted_at=None).values(deleted_at=now()))
        tx.execute(placements.delete().filter_by(**its))
        unsettled = findings.update().filter_by(**its).where(findings.c.status.in_(UNSETTLED))
        tx.execute(unsettled.values(status=FindingStatus.RESOLVED))
        removed = repositories.update().filter_by(id=repository_id)
        tx.execute(removed.values(removed_at=now(), history=None))

    service.change(actor, remove)


def _require_unclaimed(tx: sa.Connection, actor: Person, root: str) -> None:
    """Or one workspace's admin could read, and commit to, the clone of another."""
    watchers = tx.scalars(
        sa.select(repositories.c.workspace_id).where(is_watched).filter_by(path=root)
    ).all()
    own = {each.tenant_id for each in memberships_of(tx, actor.id) if each.role == ADMIN}
    if not own.issuperset(watchers):
        raise Forbidden("Another workspace watches this clone. Register a clone of your own.")


def _project_id(edit: Edit, actor: Person, project: int | str) -> int:
    try:
        return get_project(edit.tx, actor, project).id
    except NotFound:
        if isinstance(project, int):
            raise
        return add_project(edit, project).id


def _free_name(tx: sa.Connection, actor: Person, folder: str, *, as_project: bool) -> str:
    """Two clones may have one folder name, and must not come to share a project by that."""
    name = "".join(filter(str.isprintable, folder))[:90].strip() or "repository"
    taken = {fold(each.name) for each in list_repositories(tx, actor)}
    if as_project:
        taken |= {fold(each.name) for each in list_projects(tx, actor)}
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(name for name in names if fold(name) not in taken)
