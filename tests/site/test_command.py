import socket

import pytest
import sqlalchemy as sa
import typer

import ifcurrent
from ifcurrent_apps.site import command, database, schema
from ifcurrent_apps.site.errors import Conflict, Invalid, NotFound


@pytest.fixture
def outcome(monkeypatch, capsys):
    """Run a function as a command, and return its exit code and its one line of complaint."""

    def outcome(function):
        app = typer.Typer()
        app.command("try")(lambda: function())
        monkeypatch.setattr("sys.argv", ["try"])
        with pytest.raises(SystemExit) as stop:
            command.run(app)
        [line] = capsys.readouterr().err.splitlines()
        return stop.value.code, line

    return outcome


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (Invalid("Too late.", field="start"), (2, "Error: start: Too late.")),
        (ifcurrent.SetupError("Migrate first."), (3, "Error: Migrate first.")),
        (NotFound("No such doctor."), (2, "Error: No such doctor.")),
        (Conflict("TAKEN", "The slot is taken."), (1, "Error: The slot is taken. (TAKEN)")),
    ],
)
def test_a_refusal_is_one_line_and_an_exit_code(outcome, error, expected):
    def refuse():
        raise error

    assert outcome(refuse) == expected


def test_a_database_that_cannot_be_used_is_one_line(outcome, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    (tmp_path / "letter.txt").write_text("Dear patient, " * 100)
    locked = f"sqlite:///{tmp_path}/locked.db"
    with socket.socket() as deaf, database.exclusive(database.make_engine(locked), "test"):
        deaf.bind(("127.0.0.1", 0))
        for url, cause in {
            locked: "database is locked",
            f"sqlite:///{tmp_path}/letter.txt": "not a database",
            f"sqlite:///{tmp_path}/missing/new.db": "unable to open",
            f"postgresql://127.0.0.1:{deaf.getsockname()[1]}/db": "connection",
        }.items():
            code, line = outcome(lambda url=url: schema.migrate(database.make_engine(url)))
            assert code == 3
            assert cause in line


def test_a_bug_in_our_sql_is_not_blamed_on_the_database(outcome, url):
    engine = database.make_engine(url)
    with engine.connect() as tx, pytest.raises(sa.exc.DBAPIError):
        outcome(lambda: tx.execute(sa.text("SELECT * FROM nowhere")))
    engine.dispose()
