"""What every command works with: the store, the clinic and the present moment."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TypeVar

import typer
from sqlalchemy import Connection, Engine, inspect

import ifcurrent
from ifcurrent_apps.clinic.blame import blaming
from ifcurrent_apps.clinic.clinics.clock import parse_instant
from ifcurrent_apps.clinic.clinics.setup import Clinic, find_clinic, list_clinics
from ifcurrent_apps.clinic.clinics.tables import clinics
from ifcurrent_apps.clinic.scopes import clinic_scope
from ifcurrent_apps.clinic.store import open_store
from ifcurrent_apps.site.database import make_engine
from ifcurrent_apps.site.errors import Invalid, NotFound

ACTOR = "command line"  # who the audit trail says it was

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    """The options before the command's name, as typed."""

    db: str
    clinic: str | None
    now: str | None

    @staticmethod
    def of(ctx: typer.Context) -> "Settings":
        settings: Settings = ctx.obj
        return settings

    def engine(self, ctx: typer.Context) -> Engine:
        engine = make_engine(self.db)
        ctx.call_on_close(engine.dispose)
        return engine


@dataclass(frozen=True)
class Desk:
    engine: Engine
    store: ifcurrent.Store
    clinic: Clinic
    now: datetime

    @staticmethod
    def of(ctx: typer.Context) -> "Desk":
        settings = Settings.of(ctx)
        engine = settings.engine(ctx)
        if not _has_tables(engine):
            raise _not_set_up(engine)
        store = open_store(engine)
        clinic = _chosen(engine, settings.clinic)
        with blaming("--now"):
            now = parse_instant(settings.now, clinic.zone) if settings.now else datetime.now(UTC)
        return Desk(engine, store, clinic, now)

    @property
    def today(self) -> date:
        return self.now.astimezone(self.clinic.zone).date()

    def transact(self, write: Callable[[Connection], T]) -> T:
        """Check and write with the clinic to oneself."""
        return self.store.transact(write, clinic_scope(self.clinic.id))

    def transact_in_bulk(self, write: Callable[[Connection], T]) -> T:
        """The same for an import, which may keep the clinic's other writers waiting."""
        return self.store.transact(write, clinic_scope(self.clinic.id), lasting=120)


def day(text: str) -> date:
    """The `parser` of a command's date."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Invalid(f"{text!r} is not a date such as 2026-03-02.") from None


def _has_tables(engine: Engine) -> bool:
    # Merely connecting to SQLite would leave an empty file under a mistyped name.
    if engine.name == "sqlite" and not Path(engine.url.database or "").exists():
        return False
    return inspect(engine).has_table(clinics.name)


def _chosen(engine: Engine, name: str | None) -> Clinic:
    with engine.connect() as tx:
        if name is not None:
            return find_clinic(tx, None, name)
        found = list_clinics(tx, None)
    if not found:
        raise _not_set_up(engine)
    if len(found) > 1:
        choices = ", ".join(repr(each.name) for each in found)
        raise Invalid(f"There are several clinics. Choose with --clinic: {choices}.")
    return found[0]


def _not_set_up(engine: Engine) -> NotFound:
    return NotFound(
        f"There is no clinic in {engine.url.database}. "
        "Check --db, or make one with: ifcurrent-clinic init --timezone ZONE"
    )
