"""What automatic approval measures for itself, and takes from no model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product

MAX_CHANGED_WORDS = 20
_LONGEST_COMPARED = 1000  # difflib is quadratic at worst

# Chinese and Japanese put no spaces between words, so there each character counts as one.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]{1,30}(?:['\u2019]t\b)?|\S")
# One of these, added or removed, can turn a rule round.
_FORCEFUL = re.compile(
    r"always|never|not|no|none|must|should|shall|may|only|avoid|unless|except|without|optional"
    r"|required|forbidden|allowed|cannot|\w+n['\u2019]t",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Difference:
    """Counted in words and marks, so that a link or a command cannot pass for one word."""

    size_before: int
    removed: list[str]
    added: list[str]

    @property
    def is_small(self) -> bool:
        changed = self.removed + self.added
        return len(changed) <= MAX_CHANGED_WORDS and len(self.removed) * 3 <= self.size_before

    @property
    def changes_force(self) -> bool:
        return any(map(_FORCEFUL.fullmatch, self.removed + self.added))


def measure(before: str, after: str) -> Difference:
    """Compare the lines, and then the words of those that differ."""
    difference = Difference(len(_WORD.findall(before)), [], [])
    for lines in _hunks(before.splitlines(), after.splitlines()):
        for removed, added in _hunks(*(_WORD.findall("\n".join(side)) for side in lines)):
            difference.removed.extend(removed)
            difference.added.extend(added)
    return difference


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
