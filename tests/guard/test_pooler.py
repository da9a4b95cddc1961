"""Behind PgBouncer in transaction mode, where a session's next transaction may run anywhere."""

import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import ifcurrent
from ifcurrent.testing import inside_commit
from tests.guard.tasks import Summarise
from tests.support.postgres import SERVER_USER, free_port
from tests.support.programs import require

SETTINGS = """
[databases]
* = host=127.0.0.1 port={upstream} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""


@pytest.fixture
def pooled_url(world):
    port = free_port()
    with tempfile.NamedTemporaryFile(suffix=".ini") as file:
        settings = Path(file.name)
        settings.write_text(SETTINGS.format(upstream=world.url.port, port=port))
        settings.chmod(0o644)
        command = [require("pgbouncer"), settings]
        with subprocess.Popen(command, user=SERVER_USER, stderr=subprocess.PIPE) as pooler:
            try:
                assert any(b"process up" in line for line in pooler.stderr)
                yield world.url.set(port=port)
            finally:
                pooler.kill()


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
