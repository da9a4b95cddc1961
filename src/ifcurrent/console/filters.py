"""Reading a query string. Whatever cannot be read is refused by name, never ignored."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from ifcurrent.guard.decision import Outcome

MAX_LIMIT = 500
MAX_LENGTH = 1000


@dataclass(frozen=True)
class Filters:
    outcome: Outcome | None = None
    scope: str | None = None
    task: str | None = None
    since: float | None = None
    until: float | None = None
    cursor: tuple[float, str] | None = None
    limit: int = 50
    spelt: Mapping[str, str] = field(default_factory=dict)
    """The filters as they were written, for links and for the form."""

    @property
    def narrow(self) -> bool:
        return any(v is not None for v in (self.scope, self.task, self.since, self.until))


def parse(query: QueryParams) -> Filters:
    given = parameters(query, list(_READERS))
    values: dict[str, Any] = {}
    for name, text in given.items():
        read, expected = _READERS[name]
        try:
            values[name] = read(text)
        except (ValueError, OverflowError):
            raise HTTPException(400, f"The filter `{name}` must be {expected}.") from None
    if values.get("since", -1e18) > values.get("until", 1e18):
        raise HTTPException(400, "The filter `since` is later than `until`.")
    given.pop("cursor", None)
    return Filters(**values, spelt=given)


def parameters(query: QueryParams, known: list[str]) -> dict[str, str]:
    """Return the parameters that have a value. A form sends its empty fields too."""
    for name in query:
        if name not in known:
            raise HTTPException(400, f"There is no filter {name[:40]!r}. Use {', '.join(known)}.")
        if len(query.getlist(name)) > 1:
            raise HTTPException(400, f"The filter `{name}` may be given only once.")
        if len(query[name]) > MAX_LENGTH:
            raise HTTPException(400, f"The filter `{name}` is over {MAX_LENGTH} characters long.")
    return {name: text.strip() for name, text in query.items() if text.strip()}


def spell_cursor(at: float, item_id: str) -> str:
    return f"{at!r}_{item_id}"


def _cursor(text: str) -> tuple[float, str]:
    if not (match := re.fullmatch(r"([0-9]{1,12}\.[0-9]{1,20})_([0-9a-f]{1,32})", text)):
        raise ValueError
    return float(match[1]), match[2]


def _moment(text: str) -> float:
    # In an address, the + of an offset that nobody escaped arrives as a space.
    moment = datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text))
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return datetime.fromtimestamp(seconds, UTC).timestamp()  # Refuses what no page could show.


def _limit(text: str) -> int:
    if not 1 <= int(text) <= MAX_LIMIT:
        raise ValueError
    return int(text)


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError
    return text


_TIME = "a time such as 2026-03-01T09:30, in UTC unless it has an offset"
_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "outcome": (lambda text: Outcome(text.upper()), f"one of {', '.join(Outcome)}"),
    "scope": (_printable, "a scope such as clinic:7"),
    "task": (_printable, "a task's name"),
    "since": (_moment, _TIME),
    "until": (_moment, _TIME),
    "limit": (_limit, f"a whole number from 1 to {MAX_LIMIT}"),
    "cursor": (_cursor, "the `next` of the page before"),
}
