"""The application whose databases are kept in `stored/`. It must not change."""

from dataclasses import dataclass
from datetime import date, timedelta

import sqlalchemy as sa

import ifcurrent

metadata = sa.MetaData()
docs = sa.Table(
    "docs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("team", sa.Integer),
    sa.Column("body", sa.Text),
)
tickets = sa.Table("tickets", metadata, sa.Column("name", sa.Text), sa.Column("ticket", sa.Text))
team = ifcurrent.Scope("team", docs.c.team)


@dataclass(frozen=True)
class Revision:
    body: str
    dated: date


@dataclass(frozen=True)
class Revise(ifcurrent.Task[dict, Revision]):
    doc_id: int

    ticket_lifetime = timedelta(days=36500)

    def scopes(self):
        return [team(self.doc_id)]

    def read(self, tx):
        found = ifcurrent.rows(tx.execute(docs.select().where(docs.c.id == self.doc_id)))
        return {"docs": found, "generation": team(self.doc_id).generation(tx)}

    def compute(self, facts, attempt):
        return Revision(facts["docs"][self.doc_id].body.upper(), date(2026, 12, 26))

    def apply(self, tx, revision):
        tx.execute(docs.update().where(docs.c.id == self.doc_id).values(body=revision.body))


@dataclass(frozen=True)
class Tell(ifcurrent.Message):
    whom: tuple

    def send(self, facts, attempt):
        attempt.deps.append(self.whom)


def open_store(engine, sent=None):
    return ifcurrent.Store(engine, tasks=[Revise, Tell], scopes=[team], deps=sent)
