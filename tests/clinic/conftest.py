import pytest

from ifcurrent_apps.site import schema
from ifcurrent_apps.site.database import make_engine


@pytest.fixture
def engine(url):
    engine = make_engine(url)
    schema.migrate(engine, "ifcurrent_apps.clinic")
    yield engine
    engine.dispose()
