"""Different values never share a fingerprint, and equal ones always do."""

import copy
import decimal
import enum
import ipaddress
import itertools
import os
import re
import subprocess
import sys
import zlib
from collections import OrderedDict, deque, namedtuple
from dataclasses import dataclass, make_dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType
from typing import Any
from unittest import mock
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ifcurrent import Change, TaskError
from ifcurrent.guard import canonical
from ifcurrent.guard.premises import compare, fingerprint


class Colour(enum.Enum):
    RED = 1
    GREEN = "a"


class Letter(enum.StrEnum):
    A = "a"


class Level(enum.IntEnum):
    LOW = 1


@dataclass(frozen=True)
class Pair:
    a: Any
    b: Any


class Model(pydantic.BaseModel, extra="allow"):
    a: Any
    b: Any


class Struct(msgspec.Struct, frozen=True):
    a: Any
    b: Any


Couple = namedtuple("Couple", "a b")

NOON = datetime(2030, 1, 2, 12)

# fmt: off
DIFFERENT = [
    None, "", b"", [], (), {}, set(), 0, 0.0, Decimal(0), False, timedelta(0), "None", "0",
    1, 1.0, Decimal(1), True, "1", Colour.RED, Level.LOW, "a", b"a", "A", "a ", Letter.A,
    Colour.GREEN, float("nan"), "nan", Decimal("NaN"), float("inf"), float("-inf"),
    0.3, 0.1 + 0.2, Decimal("0.3"), Decimal("1." + "0" * 60 + "1"), Decimal("1E+400"),
    2**53, 2**53 + 1, 2**64, -(2**64), hex(2**64), 10**5000,
    "\u00e9", "e\u0301", "\ud800", "\udc00", "?", "\0",
    NOON.date(), "2030-01-02", ("date", "2030-01-02"), datetime(2030, 1, 2), NOON, NOON.isoformat(),
    NOON.replace(microsecond=1), NOON.replace(tzinfo=UTC), NOON.time(), time(12, tzinfo=UTC),
    datetime(2030, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin")),
    datetime(2030, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=1),
    ZoneInfo("UTC"), "UTC", UUID(int=1), str(UUID(int=1)), UUID(int=1).hex, UUID(int=1).bytes,
    ipaddress.ip_address("10.0.0.0"), "10.0.0.0", ipaddress.ip_network("10.0.0.0/24"),
    ipaddress.ip_interface("10.0.0.0/24"), ipaddress.ip_address("::1"),
    ("ab", "c"), ("a", "bc"), ["ab", "c"], ["c", "ab"], {"ab", "c"}, {"ab": "c"}, {"a": "bc"},
    deque(), [None], [[]], [[], []], [[[]]], [[1], 2], [[1, 2]], [1, [2]], {1: 2}, {"1": 2}, {2: 1},
    {"a": 1}, {"a": 1, "b": None}, {"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": {"b": 1}}, (1, 2),
    Pair(1, 2), Pair(2, 1), Couple(1, 2), Struct(1, 2), Model(a=1, b=2), Model(a=1, b=2, c=3),
    make_dataclass("Pair", ["a", "c"])(1, 2),
]
# fmt: on

scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 2) | st.integers(-(2**70), 2**70),
    st.floats(allow_nan=False),
    st.text("ab\ud800é", max_size=3),
    st.binary(max_size=2),
    st.decimals(allow_nan=False),
    st.dates(),
    st.times(),
    st.datetimes(timezones=st.sampled_from([None, UTC, timezone(timedelta(hours=5))])),
    st.timedeltas(),
    st.uuids(),
    st.ip_addresses(),
)
keys = scalars | st.tuples(scalars, scalars) | st.frozensets(scalars, max_size=2)
records = st.sampled_from([Pair, Couple, Struct, Model, dict])
values = st.recursive(
    scalars | st.sampled_from([*Colour, *Letter, *Level]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.frozensets(keys, max_size=3),
        st.dictionaries(keys, inner, max_size=3),
        st.builds(lambda kind, a, b: kind(a=a, b=b), records, inner, inner),
    ),
    max_leaves=6,
)
quick = settings(max_examples=60)


def prints(**premises):
    return fingerprint(premises, "Example")


def digest(value):
    return prints(it=value)["it"].digest


def changes(before, after):
    return compare(prints(it=before), prints(it=after))


def typed(value):
    """An independent statement of sameness: Python's equality, with the type at every level."""
    if isinstance(value, Pair | Struct | Model):
        return type(value), typed(value.a), typed(value.b)
    if isinstance(value, dict):
        return dict, frozenset((typed(key), typed(item)) for key, item in value.items())
    if isinstance(value, frozenset):
        return frozenset, frozenset(map(typed, value))
    if isinstance(value, list | tuple):
        return type(value), *map(typed, value)
    return type(value), value


def nested(levels, wrap=lambda inner: [inner]):
    value = 1
    for _ in range(levels):
        value = wrap(value)
    return value


@pytest.mark.parametrize(
    "place",
    [
        lambda value: value,
        lambda value: {"key": value},
        lambda value: [Pair(value, 0)] * 20,
        lambda value: {n: {"column": value if n == 13 else 0} for n in range(20)},
    ],
    ids=["alone", "in a mapping", "in every row", "in one row"],
)
def test_look_alikes_never_collide(place):
    first_with = {}
    for index, value in enumerate(DIFFERENT):
        assert first_with.setdefault(digest(place(value)), index) == index


@quick
@given(st.lists(values, min_size=2, max_size=8))
def test_fingerprints_agree_exactly_when_values_and_types_do(drawn):
    drawn = [(digest(value), typed(value)) for value in drawn + copy.deepcopy(drawn)]
    for one, other in itertools.combinations(drawn, 2):
        assert (one[0] == other[0]) == (one[1] == other[1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (float("nan"), -float("nan")),
        (0.0, -0.0),
        (Decimal("1.50"), Decimal("1.5")),
        (Decimal("-0.00"), Decimal(0)),
        (Decimal("1E+2"), Decimal(100)),
        (b"a", bytearray(b"a")),
        (b"a", memoryview(b"a")),
        ("a", type("Markup", (str,), {})("a")),
        ({1, 2}, frozenset({2, 1})),
        ({"a": 1, "b": 2}, OrderedDict(b=2, a=1)),
        ({"a": 1}, MappingProxyType({"a": 1})),
        (NOON.replace(tzinfo=UTC), NOON.replace(tzinfo=UTC).astimezone(ZoneInfo("Asia/Kolkata"))),
    ],
)
def test_spellings_of_one_value_agree(one, other):
    assert digest(one) == digest(other)
    assert digest([one] * 20) == digest([one, other] * 10)


def test_the_decimal_context_does_not_matter():
    value = Decimal("1.23456789E+30")
    with decimal.localcontext(prec=2, capitals=0):
        narrowed = digest(value)
    assert narrowed == digest(value)


@quick
@given(st.dictionaries(keys, scalars, max_size=10), st.randoms())
def test_mappings_and_sets_ignore_order(mapping, random):
    shuffled = dict(random.sample(list(mapping.items()), len(mapping)))
    assert digest(mapping) == digest(shuffled)
    assert digest([mapping, mapping.keys()]) == digest([shuffled, shuffled.keys()])


def assert_same_by_column_and_by_value(table):
    with mock.patch.object(canonical, "_WORTH_COLUMNS", 1):
        by_column = prints(rows=table, keyed=dict(enumerate(table)))
    with mock.patch.object(canonical, "_WORTH_COLUMNS", sys.maxsize):
        assert by_column == prints(rows=table, keyed=dict(enumerate(table)))


@quick
@given(records, st.lists(st.tuples(scalars, values), min_size=1, max_size=4))
def test_taking_rows_by_column_changes_no_fingerprint(kind, cells):
    assert_same_by_column_and_by_value([kind(a=a, b=b) for a, b in cells])


def test_rows_that_only_look_alike_are_not_taken_by_column():
    for table in [[{"a": 1}, {Letter.A: 1}], [{"a": 1}, {"b": 1}], [Pair(1, 2), Couple(1, 2)]]:
        assert_same_by_column_and_by_value(table)
    for value in DIFFERENT:
        assert_same_by_column_and_by_value([value, value])


def test_all_that_a_pydantic_model_holds_counts():
    class Awkward(pydantic.BaseModel):
        keys: list[int] = []
        hidden: int = pydantic.Field(0, exclude=True)
        _private: int = 0

        def __iter__(self):
            return iter(self.keys)

    private = Awkward()
    private._private = 1
    models = [Awkward(), Awkward(keys=[1]), Awkward(hidden=1), private]
    assert len(set(map(digest, models))) == len(models)
    assert digest(Awkward()) == digest(Awkward(hidden=0))


def test_a_mapping_that_answers_any_attribute_is_still_a_mapping():
    class Dotted(dict):
        __getattr__ = dict.get

    assert digest([Dotted(a=1)]) == digest([{"a": 1}])


# Stored tickets depend on this. If it has to change, the ticket format must change with it.
GOLDEN = "b5e7d9c4043baf5c812dd708316a27cd6128d29058f617f54a5b8e2c6121caea"


def digest_of_everything():
    return digest([DIFFERENT, dict(enumerate(DIFFERENT)), {"x", "y", "z", b"x", NOON}]).hex()


def test_fingerprints_are_those_of_every_earlier_release():
    assert digest_of_everything() == GOLDEN
    assert digest(dict(enumerate(DIFFERENT))).hex()[:16] == "69198a3b6a3efb41"


def test_another_process_with_another_hash_seed_and_time_zone_agrees():
    code = f"import runpy; print(runpy.run_path({__file__!r})['digest_of_everything']())"
    environment = os.environ | {"PYTHONHASHSEED": "1", "TZ": "Asia/Kathmandu"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == GOLDEN


def test_the_fields_of_a_dataclass_are_premises_as_the_entries_of_a_mapping_are():
    assert fingerprint(Pair(1, [2]), "Example") == prints(a=1, b=[2])


def test_a_missing_premise_is_not_none():
    assert compare(prints(a=None), prints(b=None)) == [Change("a", "removed"), Change("b", "added")]


@quick
@given(*[st.dictionaries(st.integers(0, 11), st.sampled_from([None, "", "x"]))] * 2)
def test_a_change_names_exactly_the_keys_that_differ(before, after):
    expected = {Change("it", "added", key) for key in after.keys() - before.keys()}
    expected |= {Change("it", "removed", key) for key in before.keys() - after.keys()}
    expected |= {Change("it", "changed", k) for k in before if before[k] != after.get(k, before[k])}
    assert changes(before, after) == sorted(expected, key=lambda change: change.key)


@pytest.mark.parametrize(("before", "after"), [([1], [2]), ({1}, {2}), ({1: 1}, None), ({}, [])])
def test_a_change_to_anything_else_has_no_key(before, after):
    assert changes(before, after) == [Change("it", "changed", None)]


@given(keys)
def test_keys_come_back_as_they_were(key):
    [change] = changes({}, {key: 1})
    assert typed(change.key) == typed(key)


@pytest.mark.parametrize(
    ("key", "returned"),
    [
        (Colour.GREEN, "a"),
        (Pair(1, date.min), (1, date.min)),
        (make_dataclass("date", ["year"], frozen=True)(2030), (2030,)),
        (ZoneInfo("UTC"), "UTC"),
        (ipaddress.ip_network("10.0.0.0/24"),) * 2,
        (ipaddress.ip_interface("::1/64"),) * 2,
        (datetime.min.replace(tzinfo=timezone(timedelta(hours=5))),) * 2,
        (datetime.max.replace(tzinfo=timezone(timedelta(hours=-5))),) * 2,
    ],
)
def test_unusual_keys_come_back_as_plain_values(key, returned):
    assert changes({key: 1}, {}) == [Change("it", "removed", returned)]


def test_keys_are_named_up_to_twenty_thousand_and_past_that_the_premise_alone():
    most = dict.fromkeys(range(20_000), 0)
    assert changes(most, most | {7: 1}) == [Change("it", "changed", 7)]
    more = most | {-1: 0}
    assert changes(most, more) == changes(more, more | {7: 1}) == [Change("it", "changed")]
    assert changes(more, dict(reversed(more.items()))) == []


def test_a_change_that_the_short_marks_miss_is_still_a_change():
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    assert changes({1: "plumless"}, {1: "buckeroo"}) == [Change("it", "changed")]


class Client:
    def __repr__(self):
        return "a secret"


@pytest.mark.parametrize(
    ("value", "path"),
    [
        (Client(), "it"),
        ({"a": [1, Pair(0, Client())]}, "it['a'][1].b"),
        ({n: Pair(0, Client() if n == 13 else n) for n in range(20)}, "it[13].b"),
        ([{"a": Client() if n == 13 else n} for n in range(20)], "it[13]['a']"),
        (Model(a=1, b=[Client()]), "it.b[0]"),
        ({Client()}, "it<an item>"),
        ({Client(): 1}, "it<a key>"),
        ([{Client(): 1}], "it[0]<a key>"),
    ],
)
def test_an_unsupported_value_is_an_error_that_names_its_path_and_type(value, path):
    with pytest.raises(
        TaskError, match=rf"Example.read .*: {re.escape(path)} is .*Client"
    ) as error:
        digest(value)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("value", [iter([1]), {}.values(), 1j, Pair, len, range(1)])
def test_nothing_is_fingerprinted_by_a_guess(value):
    with pytest.raises(TaskError, match="is of the type"):
        digest(value)


@pytest.mark.parametrize("facts", [None, [1], {1: "a"}, Pair, Couple(1, 2)])
def test_read_must_name_its_premises(facts):
    with pytest.raises(TaskError, match="must return a dataclass, or a mapping"):
        fingerprint(facts, "Example")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: [inner],
        lambda inner: [inner, *range(9)],
        lambda inner: {"a": inner},
        lambda inner: Pair(inner, 0),
        lambda inner: Model(a=inner, b=0),
    ],
)
def test_nesting_stops_at_a_hundred_levels(wrap):
    assert digest(nested(100, wrap)) != digest(nested(99, wrap))
    with pytest.raises(TaskError, match="more than 100 levels"):
        digest(nested(101, wrap))


def test_a_value_that_contains_itself_is_refused_in_few_words():
    loop = []
    loop += [loop] * 50
    with pytest.raises(TaskError, match=r": it(\[0\]){12}… contains itself"):
        digest(loop)
