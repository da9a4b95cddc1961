"""What a scan takes and what it reports."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from ifcurrent_apps.rules.drift.evidence import Evidence
from ifcurrent_apps.rules.drift.history import History

Id = TypeVar("Id")


class Kind(StrEnum):
    PATH = "path"
    SCRIPT = "script"
    DEPENDENCY = "dependency"
    VERSION = "version"
    IMPORT = "import"
    HAND_EDIT = "hand_edit"  # found by comparing files with approved text, not from history


@dataclass(frozen=True)
class RuleText(Generic[Id]):
    """A rule to check. `text` starts at `line` of the file at `path`; `id` is the caller's."""

    id: Id
    path: str
    line: int
    text: str
    edited: str | None = None
    """What somebody has made of it in the file. Drift that this lacks is mended already."""


@dataclass(frozen=True)
class Drift(Generic[Id]):
    """One thing a rule says that is no longer so. `replacement` is the subject's new name."""

    rule: Id
    kind: Kind
    file: str
    line: int
    subject: str
    message: str
    evidence: tuple[Evidence, ...]
    replacement: str | None = None


@dataclass(frozen=True)
class Scan(Generic[Id]):
    drifts: tuple[Drift[Id], ...]
    warnings: tuple[str, ...]
    history: History
