import pytest
import sqlalchemy as sa

import run
from tests.support.postgres import Postgres
from tests.support.programs import require


@pytest.mark.parametrize(
    ("ci", "verdict"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)]
)
def test_a_missing_program_fails_in_ci_and_skips_elsewhere(monkeypatch, ci, verdict):
    monkeypatch.setitem(run.PROGRAMS, "absent", run.Packages("absent-server", None))
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        require("absent")
    assert raised.type is verdict
    assert "apt-get install absent-server" in str(raised.value)


def test_the_test_server_keeps_commits_through_a_crash_and_cleans_up_after_itself():
    with Postgres() as server, server.database() as url:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        with engine.begin() as tx:
            tx.execute(sa.text("CREATE TABLE kept AS SELECT 7 AS n"))
        server.stop()
        with pytest.raises(sa.exc.OperationalError):
            engine.connect()
        server.start()
        with engine.connect() as tx:
            assert tx.scalar(sa.text("SELECT n FROM kept")) == 7
    assert not server.folder.exists()
