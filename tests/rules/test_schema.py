from ifcurrent_apps.rules.columns import metadata
from ifcurrent_apps.site import schema


def test_the_migrations_make_the_declared_tables(shop):
    assert schema.differences(shop.service.engine, metadata) == []
