"""The clinic's store: its database, its scopes and its schema."""

from sqlalchemy import Engine

import ifcurrent
from ifcurrent_apps.clinic.scopes import clinic_scope, patient_scope
from ifcurrent_apps.site import schema


def open_store(engine: Engine) -> ifcurrent.Store:
    """Creates or upgrades the tables first, the library's among them."""
    schema.migrate(engine, "ifcurrent_apps.clinic")
    store = ifcurrent.Store(engine, scopes=[clinic_scope, patient_scope])
    store.migrate()
    return store
