from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext


def differences(engine, metadata):
    """How the database's tables differ from those declared: empty if the migrations are right."""

    def is_declared(name, kind, _parents):
        return kind != "table" or name in metadata.tables

    with engine.connect() as tx:
        context = MigrationContext.configure(tx, opts={"include_name": is_declared})
        return compare_metadata(context, metadata)
