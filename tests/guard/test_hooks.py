"""What a hook may do with a SQL `tx`, and what it is told when it does something else."""

import asyncio
from contextlib import suppress
from functools import partial, wraps

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession
from sqlalchemy.orm import Session, defer, selectinload
from sqlalchemy.orm.exc import DetachedInstanceError

from ifcurrent import Change, TaskError
from tests.guard.tasks import Summarise
from tests.guard.world import Doc, Note, Term

DUPLICATE = sa.insert(Term).values(id=1, word="again")
SUMMARISE = sa.update(Doc).filter_by(id=1).values(summary="written")


def assert_fails_unwritten(world, task, match):
    before = world.contents()
    with pytest.raises(TaskError, match=match):
        world.store.run(task)
    assert (world.contents(), world.store.decisions()) == (before, [])


def test_a_hook_cannot_end_the_transaction(world):
    class Ends(Summarise):
        def apply(self, tx, summary):
            tx.execute(SUMMARISE)
            self.end(tx)

    for end in [
        lambda tx: tx.commit(),
        lambda tx: tx.rollback(),
        lambda tx: tx.close(),
        lambda tx: tx.execute(sa.text("commit;")),
        lambda tx: tx.execute(sa.text("ROLLBACK")),
    ]:
        Ends.end = staticmethod(end)
        assert_fails_unwritten(world, Ends(), "transaction")


@pytest.mark.only(backend="postgres")
def test_a_swallowed_error_that_doomed_the_transaction_is_not_applied(world):
    class Swallows(Summarise):
        def apply(self, tx, summary):
            tx.execute(SUMMARISE)
            with suppress(sa.exc.IntegrityError):
                tx.execute(DUPLICATE)

    assert_fails_unwritten(world, Swallows(), "caught a database error")


@pytest.mark.only(sessions=True)
def test_a_swallowed_flush_is_not_applied(world):
    class Swallows(Summarise):
        def apply(self, tx, summary):
            tx.execute(SUMMARISE)
            tx.add(Term(id=1, word="again"))
            with suppress(sa.exc.IntegrityError):
                tx.flush()

    assert_fails_unwritten(world, Swallows(), "hid the error")


def test_a_savepoint_lets_apply_go_on_after_an_error(world, store):
    class Careful(Summarise):
        def apply(self, tx, summary):
            with suppress(sa.exc.IntegrityError), tx.begin_nested():
                tx.execute(DUPLICATE)
            with tx.begin_nested():
                tx.execute(SUMMARISE)

    assert store.run(Careful()).outcome == "APPLIED"
    assert world.values("docs", "summary")[1] == "written"


def test_a_read_that_writes_is_refused_however_it_does_it(world):
    class Writes(Summarise):
        def read(self, tx):
            self.write(tx)
            return {"anything": 1}

    for write in [
        lambda tx: world.on(tx).add("terms", 4, word="gate"),
        lambda tx: world.on(tx).edit("terms", 1, word="peg"),
        lambda tx: tx.execute(sa.text("DELETE FROM terms")),
        lambda tx: tx.scalar(sa.text("DELETE FROM terms RETURNING id")),
        lambda tx: tx.execute(sa.text("CREATE TABLE scratch (id INT)")),
        lambda tx: tx.execute(sa.DDL("CREATE TABLE scratch (id INT)")),
        lambda tx: tx.execute(sa.text("WITH a AS (SELECT 1) DELETE FROM terms")),
    ]:
        Writes.write = staticmethod(write)
        assert_fails_unwritten(world, Writes(), "Writes.read tried to write.*apply")


@pytest.mark.only(backend="sqlite", sessions=False)
def test_a_read_that_writes_through_the_drivers_own_cursor_is_refused(world):
    class Writes(Summarise):
        def read(self, tx):
            tx.connection.cursor().execute("DELETE FROM terms")
            return {"anything": 1}

    assert_fails_unwritten(world, Writes(), "Writes.read tried to write")


def test_a_read_that_writes_only_at_the_recheck_is_refused_too(world):
    class WritesLater(Summarise):
        def read(self, tx):
            if self.attempts:
                self.write(tx)
            return super().read(tx)

    for write in [
        lambda tx: tx.execute(sa.text("UPDATE docs SET views = 1")),
        lambda tx: tx.scalar(sa.update(Doc).values(views=1).returning(Doc.id)),
        lambda tx: tx.execute(sa.text("UPDATE docs SET views = 1 RETURNING id")).all(),
    ]:
        WritesLater.write = staticmethod(write)
        WritesLater.attempts.clear()
        assert_fails_unwritten(world, WritesLater(), "tried to write")


@pytest.mark.only(sessions=True)
class TestInstances:
    class Loads(Summarise):
        def read(self, tx):
            loading = [defer(Doc.views), selectinload(Doc.notes)]
            return {"doc": tx.get(Doc, 1, options=loading), "other": tx.get(Term, 1)}

    def test_what_was_not_loaded_raises_and_is_no_premise(self, world, store):
        pin = store.pin(self.Loads())
        assert (pin.facts["doc"].body, pin.facts["doc"].notes) == ("draft", [])
        with pytest.raises(DetachedInstanceError):
            _ = pin.facts["doc"].views
        world.edit("docs", 1, views=7)
        assert store.check(self.Loads(), pin.ticket) == []

    def test_a_loaded_relationship_is_a_premise(self, world):
        with world.after_read(self.Loads()) as race:
            world.add("notes", 1, doc_id=1)
        assert (race.decision.changes, race.written) == ([Change("doc", "changed")], [])

    def test_a_new_instance_as_the_result_survives_a_retry(self, world, store):
        tries = []

        class Adds(Summarise):
            def compute(self, facts, attempt):
                return Note(id=5, doc_id=1)

            def apply(self, tx, note):
                tx.add(note)
                tx.flush()
                tries.append(note)
                if len(tries) == 1:
                    world.contend(tx)
                return note

        assert store.run(Adds()).value.doc_id == 1
        assert world.values("notes", "doc_id") == {5: 1}

    class Edits(Loads):
        def compute(self, facts, attempt):
            facts["doc"].summary = "edited"
            self.attempts.append(attempt)
            return facts["doc"]

        def contend_once(self, tx):
            tx.flush()
            if self.attempts:
                self.attempts.clear()
                self.world.contend(tx)

    def test_an_edited_fact_that_is_merged_survives_a_retry(self, world, store):
        class Merges(self.Edits):
            def apply(self, tx, doc):
                tx.merge(doc)
                self.contend_once(tx)

        assert store.run(Merges()).outcome == "APPLIED"
        assert world.values("docs", "summary")[1] == "edited"

    def test_an_edit_that_a_retry_would_lose_is_an_error(self, world):
        class Attaches(self.Edits):
            def apply(self, tx, doc):
                tx.add(doc)
                self.contend_once(tx)

        assert_fails_unwritten(world, Attaches(), r"tx\.merge")


def test_a_plain_hook_gets_the_sync_tx_and_compute_may_be_async(world, store):
    class Mixed(Summarise):
        async def compute(self, facts, attempt):
            if attempt.number == 1:
                world.edit("docs", 1, body="final")
                await attempt.cancelled.wait()
            return facts["doc"].body

        def apply(self, tx, body):
            return tx, body

    tx, body = store.run(Mixed()).value
    assert isinstance(tx, Session if world.flavour.sessions else sa.Connection)
    assert body == "final"


class Awaits(Summarise):
    async def read(self, tx):
        assert isinstance(tx, AsyncSession if self.world.flavour.sessions else AsyncConnection)
        return {
            "doc": (await tx.execute(sa.select(Doc.body).filter_by(id=1))).one(),
            "generation": await self.world.team(1).generation(tx),
        }

    async def apply(self, tx, summary):
        await tx.execute(sa.update(Doc).filter_by(id=1).values(summary=summary))


@pytest.mark.only(asynchronous=False)
def test_async_hooks_on_a_blocking_store_point_to_the_async_one(world):
    assert_fails_unwritten(world, Awaits(), "Awaits.read is `async def`.*AsyncStore")


@pytest.mark.only(asynchronous=True)
class TestAsync:
    def test_an_async_hook_gets_the_async_tx(self, world):
        with world.after_read(Awaits(), recompute=True):
            world.edit("docs", 1, body="final")
        assert world.values("docs", "summary")[1] == "about final"

    def test_a_wrapped_async_function_gets_the_async_tx(self, world, store):
        async def count(tx, model):
            return await tx.scalar(sa.select(sa.func.count()).select_from(model))

        @wraps(count)
        def decorated(tx):
            return count(tx, Doc)

        assert store.transact(partial(count, model=Term)) == 3
        assert store.transact(decorated) == 2
        with pytest.raises(TaskError, match=r"async def.*functools\.partial"):
            store.transact(lambda tx: count(tx, Term))

    def test_a_plain_compute_leaves_the_loop_free(self, store):
        class Blocks(Summarise):
            def compute(self, facts, attempt):
                return f"{len(store.decisions())} so far"

        assert store.run(Blocks()).value == len("0 so far")

    @pytest.mark.parametrize("during", ["sleep", "statement"])
    def test_a_cancelled_commit_writes_nothing_and_frees_the_gate(self, world, store, during):
        class Cancelled(Awaits):
            async def apply(self, tx, summary):
                await super().apply(tx, summary)
                if summary == "cancel":
                    asyncio.current_task().cancel()
                    await (asyncio.sleep(20) if during == "sleep" else tx.execute(SUMMARISE))

        async def commit_and_cancel():
            with pytest.raises(asyncio.CancelledError):
                await asyncio.create_task(store.target.commit(Cancelled(), ticket, "cancel"))

        ticket, before = store.pin(Cancelled()).ticket, world.contents()
        world.wait_for(commit_and_cancel())
        assert (world.contents(), store.decisions()) == (before, [])
        assert store.commit(Cancelled(), ticket, "kept").outcome == "APPLIED"

    def test_cancellation_at_any_await_leaves_all_or_nothing(self, world, store):
        async def run_and_cancel(turns):
            running = asyncio.create_task(store.target.run(Summarise()))
            statements = iter(range(turns, -100, -1))

            def count(*_):
                if next(statements) == 0:
                    running.cancel()

            engine = world.engine.sync_engine
            for event in ("before_cursor_execute", "commit"):
                sa.event.listen(engine, event, count)
            await asyncio.wait([running])
            for event in ("before_cursor_execute", "commit"):
                sa.event.remove(engine, event, count)
            return running.cancelled() or not running.result()

        store.decisions()
        turns = 0
        while world.wait_for(run_and_cancel(turns)):
            turns += 1
        store.transact(lambda tx: None, world.team(1))
        assert turns > 10
        assert len(world.values("notes", "doc_id")) == len(store.decisions(outcome="APPLIED"))
