"""What automatic approval measures for itself, and takes from no model."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product

MAX_CHANGED_WORDS = 12
_LONGEST_COMPARED = 1000  # difflib is quadratic at worst

# One of these, added or removed, can turn a rule round.
_FORCEFUL = re.compile(
    r"\b(always|never|not|no|none|must|should|shall|may|only|avoid|unless|except|without|optional"
    r"|required|forbidden|allowed|cannot|\w+n['\u2019]t)\b",
    re.IGNORECASE,
)


def changed_words(before: str, after: str) -> list[str]:
    """The words removed and the words added, by a diff of lines and then of their words."""
    return [
        word
        for old_lines, new_lines in _hunks(before.splitlines(), after.splitlines())
        for old, new in _hunks(" ".join(old_lines).split(), " ".join(new_lines).split())
        for word in (*old, *new)
    ]


def is_small(words: Sequence[str]) -> bool:
    return len(words) <= MAX_CHANGED_WORDS and sum(map(len, words)) <= 40 * MAX_CHANGED_WORDS


def changes_force(words: Sequence[str]) -> bool:
    return any(map(_FORCEFUL.search, words))


def may_overlap(these: Sequence[str], those: Sequence[str]) -> bool:
    """False only if no path can match both lists of globs. An empty list matches every path."""
    return not these or not those or any(_may_meet(*pair) for pair in product(these, those))


def _may_meet(one: str, other: str) -> bool:
    if one.startswith("!") or other.startswith("!"):
        return True
    (start, end), (other_start, other_end) = _fixed_ends(one), _fixed_ends(other)
    return (start.startswith(other_start) or other_start.startswith(start)) and (
        end.endswith(other_end) or other_end.endswith(end)
    )


def _fixed_ends(glob: str) -> tuple[str, str]:
    """How every path that the glob matches begins, and how it ends."""
    parts = re.split(r"[*?\[\]{}]", glob.removeprefix("./").removeprefix("/"))
    start = parts[0] if "/" in glob else ""  # a bare name matches in any folder
    end = parts[-1].lstrip("/") if len(parts) > 1 else ""  # a plain path may be a folder
    return start, "" if end.endswith("/") else end


def _hunks(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    if max(len(old), len(new)) > _LONGEST_COMPARED:
        yield old, new
        return
    for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield old[a:b], new[c:d]
