"""Tasks book days while ordinary READ COMMITTED writers close them, with nothing taking turns.

A writer closes a day and then flags what is booked on it. A booking on a closed day that nobody
flagged is an anomaly: it landed unseen by the writer, and the writer unseen by it.
"""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue

import sqlalchemy as sa

import ifcurrent

PAIRS = 3
BOOKED_DAYS = 45
DEADLINE = 60

metadata = sa.MetaData()
closures = sa.Table("closures", metadata, sa.Column("day", sa.Integer, primary_key=True))
bookings = sa.Table(
    "bookings",
    metadata,
    sa.Column("day", sa.Integer, index=True),
    sa.Column("flagged", sa.Boolean, server_default=sa.false()),
)
day_scope = ifcurrent.Scope("day", closures.c.day, bookings.c.day)

BOOKED = sa.select(sa.func.count(bookings.c.day.distinct()))
ANOMALIES = sa.select(sa.func.count()).where(bookings.c.day == closures.c.day, ~bookings.c.flagged)


@dataclass(frozen=True)
class Book(ifcurrent.Task):
    day: int
    scoped: bool

    def scopes(self):
        return [day_scope(self.day)] if self.scoped else []

    def read(self, tx):
        if tx.scalar(sa.select(closures).where(closures.c.day == self.day)) is not None:
            raise ifcurrent.Skip("CLOSED")
        return {}

    def compute(self, facts, attempt):
        return None

    def apply(self, tx, result):
        tx.execute(bookings.insert().values(day=self.day))


def soak(url, *, scoped, enough):
    """Race until `enough(days booked, anomalies)`, and return those two numbers."""
    engine = sa.create_engine(url, pool_size=2 * PAIRS + 1)
    metadata.create_all(engine)
    store = ifcurrent.Store(engine, scopes=[day_scope] if scoped else [])
    store.migrate()
    days, give_up_at = itertools.count(), time.monotonic() + DEADLINE

    def tally():
        with engine.connect() as tx:
            return tx.scalar(BOOKED), tx.scalar(ANOMALIES)

    def close(day, started):
        # Spread the writers over all the steps of a run, however fast this machine is.
        time.sleep(started.get(timeout=DEADLINE) * (day * 0.618 % 1))
        with engine.begin() as tx:
            tx.execute(closures.insert().values(day=day))
            tx.execute(bookings.update().where(bookings.c.day == day).values(flagged=True))

    def book_until_closed():
        while not enough(*tally()) and time.monotonic() < give_up_at:
            task, started = Book(next(days), scoped), SimpleQueue()
            writer = threads.submit(close, task.day, started)
            began = time.monotonic()
            store.run(task)
            started.put(time.monotonic() - began)
            while store.run(task).outcome == "APPLIED" and not writer.done():
                pass
            writer.result()  # A writer never fails.

    with ThreadPoolExecutor(2 * PAIRS) as threads:
        for booker in [threads.submit(book_until_closed) for _ in range(PAIRS)]:
            booker.result()
    try:
        return tally()
    finally:
        engine.dispose()


def test_with_a_scope_no_booking_slips_onto_a_closed_day(postgres_url):
    booked, anomalies = soak(postgres_url, scoped=True, enough=lambda n, _: n >= BOOKED_DAYS)
    assert booked >= BOOKED_DAYS
    assert anomalies == 0


def test_without_a_scope_some_do_so_the_soak_can_fail(postgres_url):
    _, anomalies = soak(postgres_url, scoped=False, enough=lambda _, n: n >= 3)
    assert anomalies >= 3
