"""Premises as databases really deliver them: rows, ORM instances and the drivers' own types."""

import sys
from dataclasses import dataclass
from typing import Any
from unittest import mock

import pytest
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql

import ifcurrent
from ifcurrent import Change, TaskError, rows
from ifcurrent.guard import canonical
from ifcurrent.guard.premises import fingerprint


class Base(orm.DeclarativeBase):
    pass


class Author(Base):
    __tablename__ = "authors"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    name: orm.Mapped[str]
    notes: orm.Mapped[str | None] = orm.mapped_column(deferred=True)
    books: orm.Mapped[list["Book"]] = orm.relationship(back_populates="author")
    shelf: orm.Mapped[list["Book"]] = orm.relationship(order_by="Book.place", viewonly=True)


class Book(Base):
    __tablename__ = "books"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    author_id: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey(Author.id))
    title: orm.Mapped[str]
    place: orm.Mapped[int] = orm.mapped_column(deferred=True)
    author: orm.Mapped[Author] = orm.relationship(back_populates="books")
    sequel_id: orm.Mapped[int | None] = orm.mapped_column(sa.ForeignKey("books.id"))
    sequel: orm.Mapped["Book | None"] = orm.relationship(remote_side=[id])


books = Book.__table__


def task_reading(premise):
    @dataclass(frozen=True)
    class Reader(ifcurrent.Task):
        def read(self, tx):
            return {"it": premise(tx)}

    return Reader()


@dataclass
class Library:
    sessions: Any
    store: ifcurrent.Store

    def facts(self, premise):
        return self.store.pin(task_reading(premise)).facts["it"]

    def changes(self, premise, sql):
        task = task_reading(premise)
        pin = self.store.pin(task)
        with self.sessions.begin() as session:
            session.execute(sa.text(sql))
        return self.store.check(task, pin.ticket)


@pytest.fixture
def library(sqlite_url):
    engine = sa.create_engine(sqlite_url)
    Base.metadata.create_all(engine)
    sessions = orm.sessionmaker(engine)
    with sessions.begin() as session:
        session.add_all(Author(id=n, name=f"Author {n}") for n in (1, 2))
        session.add_all(Book(id=n, author_id=1, title=f"Book {n}", place=n) for n in range(1, 13))
    store = ifcurrent.Store(sessions)
    store.migrate()
    yield Library(sessions, store)
    engine.dispose()


def prints(value):
    return fingerprint({"it": value}, "Example")


RETITLE = "UPDATE books SET title = 'New' WHERE id = 3"


@pytest.mark.parametrize(
    "premise",
    [
        lambda tx: rows(tx.execute(sa.select(books))),
        lambda tx: rows(tx.execute(sa.select(books)).mappings()),
        lambda tx: rows(tx.execute(sa.text("SELECT * FROM books"))),
        lambda tx: rows(tx.execute(sa.select(Book))),
        lambda tx: rows(tx.scalars(sa.select(Book))),
        lambda tx: rows(tx.execute(sa.select(Book.id, orm.aliased(Book, books)))),
        lambda tx: rows(tx.execute(sa.select(Book.title + "!", Book.id))),
        lambda tx: rows(tx.execute(sa.select(Book.id, Book.title + "!"))),
        lambda tx: rows(tx.query(sa.text("title"), Book.id)),
        lambda tx: rows(tx.query(Book.id, sa.text("title"))),
    ],
)
def test_every_column_of_a_row_counts_even_one_without_a_name(library, premise):
    assert library.changes(premise, RETITLE) == [Change("it", "changed", 3)]
    found = library.facts(premise)
    with mock.patch.object(canonical, "_WORTH_COLUMNS", sys.maxsize):
        by_value = prints(found)
    assert prints(found) == by_value


def test_a_single_row_counts_its_unnamed_columns_too(library):
    def premise(tx):
        return tx.execute(sa.select(orm.aliased(Book, books)).where(books.c.id == 3)).one()

    assert library.changes(premise, RETITLE) == [Change("it", "changed")]


def test_rows_ignores_the_order_of_the_database_and_a_list_keeps_it(library):
    query = sa.select(Book.id, Book.title).order_by(Book.place)
    reverse = "UPDATE books SET place = -place"
    assert library.changes(lambda tx: rows(tx.execute(query)), reverse) == []
    assert library.changes(lambda tx: tx.execute(query).all(), reverse) == [Change("it", "changed")]


@pytest.mark.parametrize(
    ("key", "named"), [(("author_id", "id"), (1, 3)), (lambda row: -row.id, -3)]
)
@pytest.mark.parametrize("source", [books, Book])
def test_a_key_can_be_several_columns_or_a_function(library, source, key, named):
    found = library.changes(lambda tx: rows(tx.execute(sa.select(source)), key), RETITLE)
    assert found == [Change("it", "changed", named)]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("author_id", "12 rows but only 1 different"),
        ("isbn", "no column 'isbn'"),
        ((), "no column"),
    ],
)
@pytest.mark.parametrize("source", [books, Book])
def test_a_key_that_would_lose_rows_is_refused(library, source, key, message):
    with pytest.raises(TaskError, match=message):
        library.facts(lambda tx: rows(tx.execute(sa.select(source)), key))


def test_a_result_that_was_not_fetched_is_refused_with_advice(library):
    with pytest.raises(TaskError, match=r"it is of the type .*Result.*ifcurrent.rows\(\) or .all"):
        library.facts(lambda tx: tx.execute(sa.select(books)))


def test_what_an_instance_did_not_load_is_no_premise_and_raises_when_touched(library):
    def premise(tx):
        return tx.get(Author, 1)

    assert library.changes(premise, "UPDATE authors SET notes = 'x'") == []
    assert library.changes(premise, RETITLE) == []
    assert library.changes(premise, "UPDATE authors SET name = 'x'") == [Change("it", "changed")]
    author = library.facts(premise)
    assert author.name == "x"
    for name in ("notes", "books"):
        with pytest.raises(orm.exc.DetachedInstanceError):
            getattr(author, name)


def book_with_its_siblings(tx):
    book = tx.get(Book, 1)
    assert all(sibling.author is book.author for sibling in book.author.books)
    return book


@pytest.mark.parametrize(
    ("sql", "stale"),
    [
        (RETITLE, True),
        ("UPDATE authors SET name = 'x' WHERE id = 1", True),
        ("UPDATE books SET author_id = 2 WHERE id = 3", True),
        ("INSERT INTO books (author_id, title, place) VALUES (1, 'x', 0)", True),
        ("INSERT INTO books (author_id, title, place) VALUES (2, 'x', 0)", False),
        ("UPDATE authors SET name = 'x' WHERE id = 2", False),
    ],
)
def test_all_that_loaded_relationships_reach_is_a_premise_cycles_and_all(library, sql, stale):
    assert bool(library.changes(book_with_its_siblings, sql)) == stale


def test_a_collection_keeps_its_order_only_if_the_relationship_has_one(library):
    def loading(relationship):
        return lambda tx: tx.get(Author, 1, options=[orm.selectinload(relationship)])

    assert library.changes(loading(Author.shelf), "UPDATE books SET place = -place")
    author = library.facts(loading(Author.books))
    before = prints(author)
    author.books.reverse()
    assert prints(author) == before


def test_a_long_ring_of_instances_is_not_deep_nesting():
    ring = [Book(id=n, title="") for n in range(3000)]
    for n, book in enumerate(ring):
        book.sequel = ring[n - 1]
    before = prints(ring[0])
    ring[1500].title = "New"
    assert prints(ring[0]) != before


def test_a_run_of_instances_counts_what_each_one_loaded():
    shelf = [Book(id=n, title="") for n in range(20)]
    seen = [prints(shelf)]
    shelf[13].place = 1
    seen.append(prints(shelf))
    for book in shelf:
        book.place, book.author = 1, Author(id=book.id)
    seen.append(prints(shelf))
    shelf[13].author.name = "New"
    seen.append(prints(shelf))
    assert len({each["it"].digest for each in seen}) == len(seen)


def test_an_attribute_that_read_put_on_an_instance_counts():
    author = Author(id=1)
    before = prints(author)
    author.score = 1
    assert prints(author) != before


def test_an_unsupported_value_is_named_through_relationships():
    author = Author(id=1, books=[Book(id=1, title=object())])
    with pytest.raises(TaskError, match=r"it.books.title is of the type builtins.object"):
        prints(author)
    with pytest.raises(TaskError, match=r"it<a related Author>.books.title is of the type"):
        prints(Book(id=2, author=author))


POSTGRES_TYPES = sa.text("""
    SELECT timestamptz '2030-10-27 00:30+00', timestamptz '2030-10-27 01:30+00',
        timestamp '2030-01-02 12:00', date '2030-01-02', time '12:00', timetz '12:00+02',
        interval '1 day', 1.50::numeric, 'NaN'::float8, 'ab'::bytea, '{"a": [1]}'::jsonb,
        ARRAY[timestamptz '2030-01-02 12:00+00'], inet '10.0.0.1/24', cidr '10.0.0.0/24',
        md5('')::uuid, int4range(1, 5), int4multirange(int4range(1, 5)), 'empty'::daterange,
        tstzrange('2030-01-02 12:00+00', NULL)""")


def test_a_pin_holds_in_a_session_with_another_time_zone(postgres_url):
    stores = [
        ifcurrent.Store(f"{postgres_url}?options=-cTimeZone%3D{zone}")
        for zone in ("UTC", "Europe/Berlin", "Asia/Kathmandu")
    ]
    stores[0].migrate()
    task = task_reading(lambda tx: tx.execute(POSTGRES_TYPES).one())
    pins = [store.pin(task) for store in stores]
    assert len({pin.facts["it"][0].utcoffset() for pin in pins}) == len(stores)
    for store in stores:
        assert [store.check(task, pin.ticket) for pin in pins] == [[], [], []]
        store.close()


@pytest.mark.parametrize("typed", [sa.types.NullType, postgresql.NUMRANGE])
def test_the_bounds_of_a_range_count(postgres_url, typed):
    engine = sa.create_engine(postgres_url, poolclass=sa.NullPool)
    spellings = ["empty", "(,)", "[1,2)", "[1,2]", "(1,2)", "[1,3)", "[1,)", "(,1)"]
    with engine.connect() as tx:
        ranges = [
            tx.scalar(sa.select(sa.literal_column(f"'{text}'::numrange", typed)))
            for text in spellings
        ]
    assert len({prints(value)["it"].digest for value in ranges}) == len(spellings)
