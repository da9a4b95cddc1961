"""From a database to a running service: its schema, its scope and its kinds of job."""

import sqlalchemy as sa

import ifcurrent
from ifcurrent_apps.rules.approval.automatic import ReviewVersion
from ifcurrent_apps.rules.drafting.draft import DraftVersion
from ifcurrent_apps.rules.models import Models
from ifcurrent_apps.rules.scanning.dependencies import JudgeDependency
from ifcurrent_apps.rules.scanning.periodic import Rescan
from ifcurrent_apps.rules.scanning.scan import ScanRepository
from ifcurrent_apps.rules.scope import workspace_scope
from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.site import schema

JOBS = DraftVersion, JudgeDependency, Rescan, ReviewVersion, ScanRepository


def open_service(engine: sa.Engine, models: Models | None = None) -> Service:
    """Creates or upgrades the tables first, the library's among them."""
    models = models or Models()
    schema.migrate(engine, "ifcurrent_apps.rules")
    store = ifcurrent.Store(engine, tasks=JOBS, scopes=[workspace_scope], deps=models)
    store.migrate()
    return Service(engine, store, models)
