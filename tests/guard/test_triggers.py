"""What the triggers do for writers that know nothing of ifcurrent, on tables of every shape."""

import random
import subprocess
import uuid
from dataclasses import dataclass
from datetime import date

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

import ifcurrent
from ifcurrent import Scope, SetupError, TaskError
from ifcurrent.testing import inside_commit

postgres_only = pytest.mark.parametrize("url", ["postgres"], indirect=True)


class Shelf:
    """One table under one scope, in a database of its own."""

    def __init__(self, engine, key_type=sa.Integer, name="books", column="shelf", **options):
        self.engine = engine
        self.table = sa.Table(
            name,
            sa.MetaData(),
            sa.Column(column, key_type, key="key"),
            sa.Column("title", sa.Text),
            **options,
        )
        self.table.create(engine)
        self.cover(self.table.c.key)

    def cover(self, *targets):
        self.scope = Scope("shelf", *targets)
        self.store = ifcurrent.Store(self.engine, scopes=[self.scope])

    def write(self, statement):
        with self.engine.begin() as tx:
            (tx.exec_driver_sql if isinstance(statement, str) else tx.execute)(statement)

    def add(self, key):
        self.write(self.table.insert().values(key=key))

    def generation(self, *key):
        with self.engine.connect() as tx:
            return self.scope(*key).generation(tx)

    def moved_by(self, statement, keys=(1, 2, 3)):
        before = [self.generation(key) for key in keys]
        self.write(statement)
        return [key for key, old in zip(keys, before, strict=True) if self.generation(key) > old]

    def task(self, *key):
        shelf = self

        @dataclass(frozen=True)
        class Count(ifcurrent.Task):
            def scopes(self):
                return [shelf.scope(*key)]

            def read(self, tx):
                return {"count": tx.scalar(sa.select(sa.func.count()).select_from(shelf.table))}

            def compute(self, facts, attempt):
                return facts["count"]

            def apply(self, tx, count):
                return count

        return Count()

    def assert_gated_and_counted(self, write, *key):
        before = self.generation(*key)
        with inside_commit(self.store, self.task(*key)) as race:
            assert not race.meanwhile(write).done()
        assert race.decision.outcome == "APPLIED"
        assert self.generation(*key) > before


@pytest.fixture
def engine(url):
    engine = sa.create_engine(url)
    yield engine
    engine.dispose()


@pytest.fixture
def shelf(engine):
    shelf = Shelf(engine)
    shelf.store.migrate()
    return shelf


def test_a_write_moves_the_generation_of_its_old_and_new_key_alone(shelf):
    assert shelf.generation(1) == 0
    assert shelf.moved_by("INSERT INTO books VALUES (1, 'a')") == [1]
    assert shelf.moved_by("UPDATE books SET title = 'b'") == [1]
    assert shelf.moved_by("UPDATE books SET shelf = 2") == [1, 2]
    assert shelf.moved_by("UPDATE books SET title = 'c' WHERE shelf = 3") == []
    assert shelf.moved_by("INSERT INTO books VALUES (NULL, 'loose')") == []
    assert shelf.moved_by("UPDATE books SET shelf = 3 WHERE shelf IS NULL") == [3]
    assert shelf.moved_by("DELETE FROM books") == [2, 3]


def test_an_upsert_is_counted(shelf):
    shelf.write("CREATE UNIQUE INDEX one_of_each ON books (title)")
    upsert = "INSERT INTO books VALUES ({}, 'a') ON CONFLICT (title) DO UPDATE SET shelf = {}"
    assert shelf.moved_by(upsert.format(1, 1)) == [1]
    assert shelf.moved_by(upsert.format(2, 2)) == [1, 2]


@postgres_only
def test_truncate_moves_every_generation_and_pruning_moves_none(shelf):
    shelf.add(1)
    assert shelf.moved_by("TRUNCATE books") == [1, 2, 3]
    before = shelf.generation(1), shelf.generation(2)
    shelf.store.prune()
    assert (shelf.generation(1), shelf.generation(2)) == before


@postgres_only
def test_commits_and_pruning_fold_the_count_without_changing_it(shelf):
    for fold in (lambda: shelf.store.run(shelf.task(1)), shelf.store.prune):
        for _ in range(40):
            shelf.add(1)
        before = shelf.generation(1)
        fold()
        assert shelf.generation(1) == before
        with shelf.engine.connect() as tx:
            assert tx.scalar(sa.text("SELECT count(*) FROM ifcurrent_changes")) == 1


def test_every_type_of_key_is_spelt_alike_by_python_and_the_trigger(engine):
    keys = [
        (sa.BigInteger, -(2**62)),
        (sa.SmallInteger, 0),
        (sa.Text, 'Zoë\'s 50% \\ "ward":1'),
        (sa.String(20), ""),
        (sa.Uuid, uuid.UUID("ABCDEF00-0000-4000-8000-000000000001")),
        (sa.Uuid(as_uuid=False), "abcdef00-0000-4000-8000-000000000002"),
        (sa.Date, date(987, 1, 2)),
    ]
    for number, (key_type, key) in enumerate(keys):
        shelf = Shelf(engine, key_type, name=f"books_{number}")
        shelf.store.migrate()
        shelf.assert_gated_and_counted(lambda shelf=shelf, key=key: shelf.add(key), key)


@postgres_only
def test_cascades_and_copy_are_gated_and_counted(shelf):
    shelf.write("CREATE TABLE titles (title TEXT PRIMARY KEY); INSERT INTO titles VALUES ('a')")
    shelf.write("ALTER TABLE books ADD FOREIGN KEY (title) REFERENCES titles ON DELETE CASCADE")

    def copy():
        with (
            shelf.engine.begin() as tx,
            tx.connection.cursor().copy("COPY books FROM STDIN") as rows,
        ):
            rows.write_row((1, "a"))

    shelf.assert_gated_and_counted(copy, 1)
    shelf.assert_gated_and_counted(lambda: shelf.write("DELETE FROM titles"), 1)


def test_a_whole_table_is_one_key(shelf):
    shelf.cover(shelf.table)
    shelf.store.migrate()
    shelf.assert_gated_and_counted(lambda: shelf.add(None))
    shelf.assert_gated_and_counted(lambda: shelf.write("DELETE FROM books"))


def test_odd_identifiers_work(engine):
    names = [("Order", "select"), ('it\'s "odd" 50% :x ?', 'Key\'s "x" %s'), ("$body$", "value")]
    for name, column in names:
        shelf = Shelf(engine, name=name, column=column)
        shelf.store.migrate()
        shelf.assert_gated_and_counted(lambda shelf=shelf: shelf.add(1), 1)


@postgres_only
def test_a_table_in_another_schema_is_covered_and_its_namesake_is_not(engine):
    namesake = Shelf(engine)
    namesake.write('CREATE SCHEMA "Annex"')
    shelf = Shelf(engine, schema="Annex")
    shelf.store.migrate()
    shelf.assert_gated_and_counted(lambda: shelf.add(1), 1)
    namesake.scope = shelf.scope
    with pytest.raises(TaskError, match="the table books"):
        shelf.store.pin(namesake.task(1))


@postgres_only
def test_a_partitioned_table_is_covered_through_its_parent_and_later_partitions(engine):
    shelf = Shelf(engine, postgresql_partition_by="LIST (shelf)")
    shelf.write("CREATE TABLE first PARTITION OF books FOR VALUES IN (1)")
    shelf.store.migrate()
    shelf.write("CREATE TABLE rest PARTITION OF books DEFAULT")
    shelf.assert_gated_and_counted(lambda: shelf.add(1), 1)
    shelf.assert_gated_and_counted(lambda: shelf.write("INSERT INTO rest VALUES (2)"), 2)
    assert shelf.moved_by("UPDATE books SET shelf = 3 WHERE shelf = 1") == [1, 3]
    assert shelf.moved_by("TRUNCATE books") == [1, 2, 3]


@postgres_only
def test_a_writer_needs_no_new_grants_and_gains_none(shelf):
    role = f"writer_{shelf.engine.url.database}"
    shelf.write(f"CREATE ROLE {role}; GRANT INSERT ON books TO {role}")
    as_writer = f"SET LOCAL ROLE {role}; SET LOCAL search_path = ''; "
    shelf.assert_gated_and_counted(
        lambda: shelf.write(as_writer + "INSERT INTO public.books VALUES (1)"), 1
    )
    with pytest.raises(sa.exc.ProgrammingError, match="permission denied"):
        shelf.write(as_writer + "DELETE FROM public.ifcurrent_changes")


@postgres_only
def test_a_bulk_update_over_many_keys_takes_few_locks(shelf):
    shelf.write("INSERT INTO books SELECT generate_series(1, 20000)")
    before = shelf.generation(20_000)
    with shelf.engine.begin() as tx:
        tx.exec_driver_sql("UPDATE books SET title = 'all'")
        held = (
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        )
        assert 0 < tx.exec_driver_sql(held).scalar() <= 256
        with pytest.raises(ifcurrent.Busy):
            ifcurrent.Store(shelf.engine, patience=0).transact(print, shelf.scope(20_000))
    assert shelf.generation(20_000) > before


def assert_triggers_missing(shelf):
    store = ifcurrent.Store(shelf.engine, scopes=[shelf.scope])
    with pytest.raises(SetupError, match=r"table books\. .*migrate"):
        store.run(shelf.task(1))
    with pytest.raises(SetupError, match="table books"):
        store.transact(print, shelf.scope(1))


def test_missing_triggers_name_the_table_and_migrating_restores_them(shelf):
    ticket = shelf.store.pin(shelf.task(1)).ticket
    shelf.table.drop(shelf.engine)
    shelf.table.create(shelf.engine)
    assert_triggers_missing(shelf)
    with pytest.raises(SetupError):
        shelf.store.commit(shelf.task(1), ticket, 0)
    assert shelf.store.decisions() == []
    shelf.store.migrate()
    assert shelf.moved_by("INSERT INTO books VALUES (1, 'a')") == [1]


@postgres_only
def test_disabled_triggers_count_as_missing(shelf):
    shelf.write("ALTER TABLE books DISABLE TRIGGER USER")
    assert_triggers_missing(shelf)


def test_a_changed_scope_replaces_its_old_triggers(shelf):
    shelf.cover(shelf.table.c.title)
    shelf.store.migrate()
    assert shelf.moved_by("INSERT INTO books VALUES (1, 'a')", keys=["1", "a"]) == ["a"]


def test_a_scope_on_what_does_not_exist_installs_nothing(engine):
    shelf = Shelf(engine)
    shelf.write("ALTER TABLE books RENAME COLUMN shelf TO rack")
    with pytest.raises(SetupError, match=r"the column books\.shelf"):
        shelf.store.migrate()
    assert sa.inspect(engine).get_table_names() == ["books"]
    shelf.table.drop(engine)
    with pytest.raises(SetupError, match="the table books"):
        shelf.store.migrate()


def assert_ddl_installs_and_removes(shelf, run):
    run(shelf.store.ddl())
    assert shelf.moved_by("INSERT INTO books VALUES (1, 'a')") == [1]
    ifcurrent.Store(shelf.engine).migrate()
    shelf.assert_gated_and_counted(lambda: shelf.add(1), 1)
    run(shelf.store.ddl(remove=True))
    assert shelf.moved_by("DELETE FROM books") == []
    assert_triggers_missing(shelf)


@postgres_only
def test_a_dba_can_install_and_remove_the_triggers_with_psql(engine, postgres):
    address = str(engine.url.set(drivername="postgresql"))

    def psql(statements):
        command = [postgres.programs / "psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-f-", address]
        subprocess.run(command, input=";\n".join(statements), text=True, check=True)

    assert_ddl_installs_and_removes(Shelf(engine), psql)


def test_an_alembic_migration_can_install_and_remove_the_triggers(engine):
    def migrate(statements):
        with engine.begin() as tx:
            op = Operations(MigrationContext.configure(tx))
            for statement in statements:
                op.execute(statement)

    assert_ddl_installs_and_removes(Shelf(engine), migrate)


def test_a_string_key_of_any_length_is_written_gated_and_counted(engine):
    shelf = Shelf(engine, sa.Text)
    shelf.store.migrate()
    key = "".join(map(chr, random.Random(0).choices(range(0x20000, 0x2A000), k=5000)))
    shelf.assert_gated_and_counted(lambda: shelf.add(key), key)
    shelf.store.prune()  # Which indexes the decision under its scopes.
    assert str(shelf.scope(key)) != str(shelf.scope(key + "!"))


def test_a_scope_of_whole_tables_is_recorded_by_its_name_however_it_is_listed(shelf):
    shelf.cover(shelf.table)
    shelf.store.migrate()

    class Bare(type(shelf.task())):
        def scopes(self):
            return [shelf.scope]

    assert shelf.store.run(Bare()).scopes == shelf.store.run(shelf.task()).scopes == ["shelf"]
