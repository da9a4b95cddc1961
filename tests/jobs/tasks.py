"""The tables, the task and the message that the ledger's tests run."""

from dataclasses import dataclass, field

import sqlalchemy as sa

import ifcurrent

metadata = sa.MetaData()
items = sa.Table(
    "items",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("value", sa.Integer),
)
# Nothing here is unique, so a result that is applied twice shows twice.
results = sa.Table(
    "results", metadata, sa.Column("item", sa.Integer), sa.Column("value", sa.Integer)
)


@dataclass
class Script:
    """The store's `deps`. Each `compute` or `send` plays one step, while there are any."""

    steps: list = field(default_factory=list)
    attempts: list = field(default_factory=list)
    sent: list = field(default_factory=list)

    def then(self, *steps):
        """A step is an exception to raise, or a function of the attempt."""
        self.steps.extend(steps)

    def play(self, attempt):
        self.attempts.append(attempt)
        if self.steps:
            step = self.steps.pop(0)
            if isinstance(step, BaseException):
                raise step
            step(attempt)


def read_item(tx, item):
    found = ifcurrent.rows(tx.execute(items.select().where(items.c.id == item)))
    if not found:
        raise ifcurrent.Skip("ITEM_GONE")
    return {"items": found}


@dataclass(frozen=True)
class Double(ifcurrent.Task):
    """Item n starts with the value 10 n."""

    item: int = 1

    def read(self, tx):
        return read_item(tx, self.item)

    def compute(self, facts, attempt):
        attempt.deps.play(attempt)
        return facts["items"][self.item].value * 2

    def apply(self, tx, value):
        tx.execute(results.insert().values(item=self.item, value=value))


@dataclass(frozen=True)
class Notice(ifcurrent.Message):
    item: int = 1
    via: tuple[str, ...] = ("mail",)

    def channels(self):
        return self.via

    def read(self, tx):
        return read_item(tx, self.item)

    def send(self, facts, attempt):
        attempt.deps.play(attempt)
        attempt.deps.sent.append(facts["items"][self.item].value)


class DoubleAndTell(Double):
    def apply(self, tx, value):
        super().apply(tx, value)
        ifcurrent.enqueue(tx, Notice(self.item))
