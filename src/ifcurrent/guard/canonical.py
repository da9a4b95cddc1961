"""The canonical form of values with parts: equal values agree, different ones never do."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from enum import Enum
from functools import lru_cache
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any

from sqlalchemy import Row

from ifcurrent.guard.scalars import Form, pack, scalar_form

MAX_DEPTH = 100

_PLAIN = frozenset({type(None), bool, int, str})
_WORTH_COLUMNS = 8

stand_ins: dict[type, Callable[[Any], object]] = {}
"""A backend lists its client's own types here, each with a supported value to stand for it."""


class Unsupported(Exception):
    """A value has no canonical form. The path to it grows as the exception travels up."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.steps: list[str] = []

    def describe(self, root: str) -> str:
        steps = self.steps[::-1]
        return f"{root}{''.join(steps[:12])}{'…' if steps[12:] else ''} {self.problem}"


class Encoder:
    """Gives the values of one premise their forms."""

    def __init__(self) -> None:
        self._by_column = True
        self._entities: list[Any] = []
        self._entity_digests: dict[int, str] = {}

    def form(self, value: Any, depth: int = 0) -> Form:
        kind: type = type(value)
        if kind in _PLAIN:
            return value
        if scalar := scalar_form(kind):
            return scalar(value)
        if depth >= MAX_DEPTH:
            raise Unsupported(f"contains itself or is nested more than {MAX_DEPTH} levels deep")
        return self._composite(value, kind, depth + 1)

    def forms(self, values: Sequence[Any], steps: Iterable[object], depth: int) -> Sequence[Form]:
        """Give each value its form. `steps` label them in an error."""
        if self._by_column and len(values) >= _WORTH_COLUMNS:
            try:
                return self._table(values, depth) or self._column(values, depth)
            except Unsupported:
                self._by_column = False  # Only the slow way can say which value it was.
        return self._each(values, steps, "[{!r}]", depth)

    def related(self) -> list[bytes]:
        """Encode every ORM instance met so far, and all that their loaded relationships reach."""
        return sorted({pack(self._entity(entity, 0)) for entity in self._entities})

    def _composite(self, value: Any, kind: type, depth: int) -> Form:
        if isinstance(value, Row):
            return self._record("Row", value._fields, value, depth)
        if isinstance(value, Enum):
            return ("enum", kind.__name__, self.form(value.value, depth))
        if hasattr(value, "_sa_instance_state"):
            return self._entity(value, depth)
        if kind in stand_ins:
            return ("foreign", kind.__name__, self.form(stand_ins[kind](value), depth))
        if (names := _field_names(kind)) is not None:
            return self._record(kind.__name__, names, [getattr(value, n) for n in names], depth)
        if hasattr(kind, "__pydantic_fields_set__"):
            return ("model", kind.__name__, self.form(dict(value), depth))
        if isinstance(value, Mapping):
            keys = self._each(value, repeat("a key"), "<{}>", depth)
            values = self.forms(list(value.values()), value, depth)
            order = sorted(range(len(keys)), key=lambda index: pack(keys[index]))
            return ("map", ("keys", *[keys[i] for i in order]), *[values[i] for i in order])
        if isinstance(value, list | tuple):
            tag = "list" if isinstance(value, list) else "tuple"
            return (tag, *self.forms(value, range(len(value)), depth))
        if isinstance(value, Set):
            return ("set", *sorted(self._each(value, repeat("an item"), "<{}>", depth), key=pack))
        raise Unsupported(f"is of the type {kind.__module__}.{kind.__qualname__}")

    def _record(self, name: str, fields: Sequence[str], values: Iterable[Any], depth: int) -> Form:
        return ("record", (name, *map(str, fields)), *self._each(values, fields, ".{}", depth))

    def _each(
        self, values: Iterable[Any], steps: Iterable[object], how: str, depth: int
    ) -> list[Form]:
        forms = []
        for value, step in zip(values, steps, strict=False):
            try:
                forms.append(self.form(value, depth))
            except Unsupported as error:
                error.steps.append(how.format(step))
                raise
        return forms

    # Query results are long runs of like records. Taking those a column at a time keeps the
    # loop over rows in C. The forms are the same as from `form`, which a property test checks.

    def _table(self, values: Sequence[Any], depth: int) -> list[Form] | None:
        first = values[0]
        kind: type = type(first)
        if len(set(map(type, values))) > 1 or depth >= MAX_DEPTH:
            return None
        columns: Iterable[Sequence[Any]]
        if kind is Row and len(set(map(attrgetter("_parent"), values))) == 1:
            tag, shape = "record", ("Row", *map(str, first._fields))
            columns = zip(*map(attrgetter("_data"), values), strict=True)
        elif kind is dict and _same_names(values):
            keys = sorted(first, key=pack)
            tag, shape = "map", ("keys", *keys)
            columns = [list(map(itemgetter(key), values)) for key in keys]
        elif (names := _field_names(kind)) and kind not in stand_ins:
            tag, shape = "record", (kind.__name__, *names)
            columns = [list(map(attrgetter(name), values)) for name in names]
        else:
            return None
        forms = [self._column(column, depth + 1) for column in columns]
        return list(zip(repeat(tag, len(values)), repeat(shape), *forms))

    def _column(self, values: Sequence[Any], depth: int) -> Sequence[Form]:
        kinds = set(map(type, values))
        if kinds <= _PLAIN:
            return values
        if len(kinds) == 1 and (scalar := scalar_form(kinds.pop())):
            return list(map(scalar, values))
        return [self.form(value, depth) for value in values]

    # ORM instances form a graph with cycles. Each is encoded once, with its neighbours by their
    # digests, and `related` adds those further away, so the cost is linear in the graph's size.

    def _entity(self, entity: Any, depth: int) -> Form:
        state = entity._sa_instance_state
        links = []
        for name, relationship in sorted(state.mapper.relationships.items()):
            if name in state.dict:
                links.append((str(name), self._link(state.dict[name], relationship, depth)))
        return ("entity", self._entity_digest(entity, depth), *links)

    def _link(self, target: Any, relationship: Any, depth: int) -> Form:
        if target is None:
            return None
        if not relationship.uselist:
            return self._entity_digest(target, depth)
        if isinstance(target, Mapping):
            return self.form({key: self._entity_digest(e, depth) for key, e in target.items()})
        digests = [self._entity_digest(entity, depth) for entity in target]
        ordered = relationship.order_by and not isinstance(target, Set)
        return ("list", *(digests if ordered else sorted(digests)))

    def _entity_digest(self, entity: Any, depth: int) -> str:
        if id(entity) not in self._entity_digests:
            mapper, loaded = entity._sa_instance_state.mapper, vars(entity)
            columns = set(mapper.column_attrs.keys())
            derived = set(mapper.attrs.keys()) - columns
            names = sorted(n for n in loaded if n in columns or not (n in derived or n[0] == "_"))
            record = self._record(type(entity).__name__, names, map(loaded.get, names), depth)
            self._entity_digests[id(entity)] = hashlib.sha256(pack(record)).hexdigest()
            self._entities.append(entity)
        return self._entity_digests[id(entity)]


@lru_cache(maxsize=1024)
def _field_names(kind: type) -> tuple[str, ...] | None:
    """The fields of a dataclass, named tuple or msgspec struct that the ORM does not map."""
    if hasattr(kind, "__mapper__") or issubclass(kind, Enum):
        return None
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    if issubclass(kind, tuple):
        return getattr(kind, "_fields", None)
    return getattr(kind, "__struct_fields__", None)


def _same_names(dicts: Sequence[dict[Any, Any]]) -> bool:
    keys = dicts[0].keys()
    return all(type(key) is str for key in keys) and all(map(keys.__eq__, map(dict.keys, dicts)))
