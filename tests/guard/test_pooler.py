"""Behind PgBouncer in transaction mode, where a session's next transaction may run anywhere."""

from contextlib import closing

import pytest
import sqlalchemy as sa

import ifcurrent
from ifcurrent.testing import inside_commit
from tests.guard.tasks import Summarise
from tests.support.pgbouncer import pooled


@pytest.fixture
def pooled_url(world):
    with pooled(world.url) as url:
        yield url


@pytest.mark.only(backend="postgres", sessions=False, asynchronous=False)
def test_the_gate_works_through_a_pooler_and_leaves_nothing_on_its_connections(world, pooled_url):
    with closing(ifcurrent.Store(pooled_url, scopes=[world.team])) as store:
        store.migrate()
        with inside_commit(store, Summarise()) as race:
            assert not race.meanwhile(lambda: world.add("terms", 4, word="gate")).done()
        assert race.decision.outcome == "APPLIED"
        assert {store.run(Summarise()).outcome for _ in range(8)} == {"APPLIED"}

    with sa.create_engine(pooled_url, poolclass=sa.NullPool).connect() as tx:
        assert tx.exec_driver_sql("SHOW lock_timeout").scalar() == "0"
        locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
        assert tx.exec_driver_sql(locks).scalar() == 0
