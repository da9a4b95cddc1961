"""The clinic's store: its database, its scopes, and the work that runs in the background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Engine

import ifcurrent
from ifcurrent_apps.clinic.scopes import clinic_scope, patient_scope, policy_scope
from ifcurrent_apps.site import schema

if TYPE_CHECKING:
    from ifcurrent.console import Check
    from ifcurrent_apps.clinic.notices.post import Post

PATIENCE = 60
"""Seconds that a change waits for its clinic: longer than the largest import holds it."""


@dataclass(frozen=True)
class Service:
    """What the pages, the console and the worker share."""

    engine: Engine
    store: ifcurrent.Store
    post: "Post"
    checks: "Sequence[Check]"
    now: datetime | None  # what --now pretends; None follows the clock


def open_store(engine: Engine, **options: Any) -> ifcurrent.Store:
    """Creates or upgrades the tables first, the library's among them."""
    schema.migrate(engine, "ifcurrent_apps.clinic")
    scopes = [clinic_scope, patient_scope, policy_scope]
    store = ifcurrent.Store(engine, scopes=scopes, patience=PATIENCE, **options)
    store.migrate()
    return store


def job_of(store: ifcurrent.Store, job_id: int | None) -> ifcurrent.Job | None:
    """None once the ledger has forgotten it, which the clinic's own rows outlast."""
    try:
        return store.job(job_id) if job_id else None
    except ifcurrent.JobError:
        return None


def open_service(engine: Engine, now: datetime | None = None) -> Service:
    """The store with every feature's tasks, ticks and health checks.

    They are imported here, so that a command which runs none of them starts quickly.
    """
    from ifcurrent.console import Check
    from ifcurrent_apps.clinic.importing import waiting
    from ifcurrent_apps.clinic.notices import outbox
    from ifcurrent_apps.clinic.notices.messages import Notice
    from ifcurrent_apps.clinic.notices.post import Post
    from ifcurrent_apps.clinic.planning.task import Replan
    from ifcurrent_apps.clinic.policies import activation, outcomes, preview
    from ifcurrent_apps.clinic.policies.event import PolicyActivated

    post = Post.of(engine)
    tasks = [
        Notice,
        outbox.Dispatch,
        PolicyActivated,
        Replan,
        activation.Activate,
        preview.Preview,
    ]
    store = open_store(engine, tasks=tasks, deps=post)
    ticks: dict[str, tuple[timedelta, Callable[[], object]]] = {}  # name: period, what to call
    ticks["old uploads"] = timedelta(hours=1), partial(waiting.forget_old, engine)
    ticks["reminder recovery"] = outbox.RECOVERY_PERIOD, partial(outbox.recover_reminders, engine)
    ticks["policy outcomes"] = outcomes.PERIOD, partial(outcomes.settle, engine, store)
    checks = [Check("signing keys", post.check_rings, critical=True)]

    for name, (period, tick) in ticks.items():
        store.tick(period, name)(tick)
    return Service(engine, store, post, checks, now)
