import pytest

from ifcurrent_apps.clinic.store import open_store
from ifcurrent_apps.site.database import make_engine
from tests.clinic.terminal import Terminal


@pytest.fixture
def engine(url):
    engine = make_engine(url)
    open_store(engine)
    yield engine
    engine.dispose()


@pytest.fixture
def terminal(sqlite_url, tmp_path, capsys):
    """The command line, on a SQLite database that does not exist yet."""
    return Terminal(sqlite_url, tmp_path, capsys)


@pytest.fixture
def cli(terminal):
    """The command line of a clinic in New York, on SQLite."""
    return terminal.init()


@pytest.fixture
def any_cli(url, tmp_path, capsys):
    """As `cli`, once on each database."""
    return Terminal(url, tmp_path, capsys).init()
