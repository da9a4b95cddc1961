"""PostgreSQL with a process that really freezes, and a connection that really drops."""

import os
import signal
import subprocess
import sys

import pytest
import sqlalchemy as sa

from tests.guard.tasks import Summarise
from tests.support.proxy import cutting_proxy

pytestmark = pytest.mark.only(backend="postgres")

FREEZES_AT_THE_GATE = """
import os, signal, sys
import ifcurrent
from tests.guard.world import Rows, team

class Freezes(ifcurrent.Task):
    def scopes(self):
        return [team(1)]

    def read(self, tx):
        return {"terms": Rows(tx).find("terms", "word", team=1)}

    def apply(self, tx, summary):
        Rows(tx).edit("docs", 1, summary=summary)
        os.kill(os.getpid(), signal.SIGSTOP)

store = ifcurrent.Store(sys.argv[1], freeze_timeout=1)
print(store.commit(Freezes(), store.pin(Freezes()).ticket, "from the frozen").outcome)
"""


@pytest.mark.only(sessions=False, asynchronous=False)
def test_a_process_frozen_at_the_gate_loses_it_and_wakes_to_a_recheck(world, pytestconfig):
    command = [sys.executable, "-c", FREEZES_AT_THE_GATE, str(world.url)]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE) as frozen:
        try:
            assert os.WIFSTOPPED(os.waitpid(frozen.pid, os.WUNTRACED)[1])
            with world.writer() as rows:
                rows.tx.exec_driver_sql("SET LOCAL lock_timeout = '20s'")
                rows.add("terms", 4, word="gate")
            frozen.send_signal(signal.SIGCONT)
            assert frozen.communicate(timeout=60)[0] == b"STALE_REJECTED\n"
        finally:
            frozen.kill()
    assert world.values("docs", "summary")[1] is None


@pytest.fixture(params=["READ COMMITTED", "AUTOCOMMIT"])
def proxy(world, request):
    with cutting_proxy(world.url.port) as proxy:
        proxy.engine = world.make_engine(port=proxy.port, isolation_level=request.param)
        with world.drive(proxy.engine).connect():
            pass  # On its first connection psycopg may commit a look-up of its own.
        yield proxy
        world.dispose(proxy.engine)


@pytest.mark.parametrize(("cut", "replayed"), [("before", False), ("after", True)])
def test_after_a_drop_at_commit_the_repeat_finds_the_one_decision(world, proxy, cut, replayed):
    proxy.cuts.append(cut)
    decision = world.open_store(proxy.engine).run(Summarise())
    assert proxy.cuts == []
    assert (decision.outcome, decision.replayed) == ("APPLIED", replayed)
    assert len(world.store.decisions()) == len(Summarise.attempts) == 1
    assert world.values("notes", "doc_id") == {1: 1}


def test_transact_never_repeats_what_may_have_committed(world, proxy):
    def count_a_view(tx):
        rows = world.on(tx)
        rows.edit("docs", 1, views=rows.find("docs", "views")[1].views + 1)

    proxy.cuts.append("after")
    with pytest.raises(sa.exc.DBAPIError):
        world.open_store(proxy.engine).transact(count_a_view, world.team(1))
    assert world.values("docs", "views")[1] == 1


@pytest.mark.only(sessions=False, asynchronous=False)
def test_a_commit_in_doubt_is_never_reported_as_unwritten(world, proxy):
    store = world.open_store(proxy.engine, patience=0)
    ticket = store.pin(Summarise()).ticket
    proxy.cuts.append("after")
    with world.outside.connect() as other:

        @sa.event.listens_for(proxy.engine, "connect")
        def keep_the_record_locked(*_):
            other.exec_driver_sql("LOCK ifcurrent_decisions")

        with pytest.raises(sa.exc.DBAPIError) as raised:
            store.commit(Summarise(), ticket, "landed")
    assert raised.value.connection_invalidated
    assert store.commit(Summarise(), ticket, "landed").replayed


def test_a_pooled_connection_that_the_server_closed_is_replaced(world, proxy):
    store = world.open_store(proxy.engine)
    ticket = store.pin(Summarise()).ticket
    pid = store.transact(lambda tx: tx.scalar(sa.func.pg_backend_pid()))
    with world.outside.connect() as tx:
        assert tx.scalar(sa.func.pg_terminate_backend(pid, 20_000))
    assert store.commit(Summarise(), ticket, "still here").outcome == "APPLIED"
