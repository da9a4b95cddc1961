"""The task that most tests run, or vary by overriding one hook."""

from dataclasses import dataclass
from typing import Any, ClassVar

import ifcurrent


@dataclass(frozen=True)
class Summarise(ifcurrent.Task):
    """Summarise a document of team 1 with that team's terms, and leave a note on it."""

    doc_id: int = 1
    scoped: bool = True

    # Set anew for each test by the `world` fixture.
    world: ClassVar[Any]
    attempts: ClassVar[list[ifcurrent.Attempt]]

    def scopes(self):
        return [self.world.team(1)] if self.scoped and self.world.flavour.sql else []

    def read(self, tx):
        rows = self.world.on(tx)
        doc = rows.find("docs", "body", "summary", id=self.doc_id).get(self.doc_id)
        if doc is None:
            raise ifcurrent.Skip("DOC_DELETED")
        return {"doc": doc, "terms": rows.find("terms", "word", team=1)}

    def compute(self, facts, attempt):
        self.attempts.append(attempt)
        return f"about {facts['doc'].body}"

    def apply(self, tx, summary):
        rows = self.world.on(tx)
        rows.add("notes", max(rows.find("notes"), default=0) + 1, doc_id=self.doc_id)
        rows.edit("docs", self.doc_id, summary=summary)
        return len(summary)


class CountsGenerations(Summarise):
    def read(self, tx):
        return {**super().read(tx), "generation": self.world.team(1).generation(tx)}
