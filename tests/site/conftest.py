import argon2
import pytest

from ifcurrent_apps.site import accounts, credentials, schema
from ifcurrent_apps.site.database import make_engine

ROLES = ("guest", "staff", "admin")
PASSWORD = "seven green pears"


@pytest.fixture(autouse=True)
def _cheap_hashes(monkeypatch):
    cheapest = argon2.PasswordHasher.from_parameters(argon2.profiles.CHEAPEST)
    monkeypatch.setattr(credentials, "hasher", cheapest)


@pytest.fixture
def engine(url):
    engine = make_engine(url)
    schema.migrate(engine)
    yield engine
    engine.dispose()


@pytest.fixture
def ada(engine):
    """The admin of North."""
    with engine.begin() as tx:
        north = accounts.add_tenant(tx, "North")
        return accounts.add_user(tx, ROLES, north, "Ada", "admin", password=PASSWORD)


@pytest.fixture
def sam(engine, ada):
    """On the staff of North."""
    with engine.begin() as tx:
        return accounts.add_user(tx, ROLES, ada.tenant_id, "Sam", "staff", password=PASSWORD)


@pytest.fixture
def zoe(engine, ada):
    """The admin of South."""
    with engine.begin() as tx:
        south = accounts.add_tenant(tx, "South")
        return accounts.add_user(tx, ROLES, south, "Zoe", "admin", password=PASSWORD)
