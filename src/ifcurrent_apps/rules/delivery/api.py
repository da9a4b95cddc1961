from dataclasses import dataclass
from typing import Self

from fastapi import APIRouter

from ifcurrent_apps.rules.delivery.branches import sync_to_branch
from ifcurrent_apps.rules.delivery.syncing import Kept, Synced, sync
from ifcurrent_apps.rules.web.visit import Given, Maintainer, Served
from ifcurrent_apps.site import web

router = APIRouter(prefix="/repositories/{repository_id}/sync", tags=["Sync"])


class BranchRequest(Given):
    """The branch's name starts with rules/. With `push` it also goes to the remote `origin`."""

    branch: str | None = None
    push: bool = False
    overwrite_rejected: bool = False
    """Also put the approved text back where a hand edit was rejected."""


@dataclass(frozen=True)
class FileChange:
    path: str
    before: str
    after: str


@dataclass(frozen=True)
class Due:
    files: list[FileChange]
    kept: list[Kept]
    """Sections that were edited by hand, and are left alone."""
    skipped: dict[str, str]
    """Rule files that cannot be read, each with the reason."""

    @classmethod
    def of(cls, synced: Synced) -> Self:
        files = [
            FileChange(
                each.path,
                *((side or b"").decode("utf-8-sig") for side in (each.before, each.after)),
            )
            for each in synced.updates
        ]
        return cls(files, synced.kept, dict(synced.skipped))


@dataclass(frozen=True)
class Receipt:
    branch: str
    tip: str | None
    pushed: bool
    written: Due


@router.get("")
def check_sync(service: Served, me: web.SignedIn, repository_id: web.Id) -> Due:
    """How the files differ from what is approved. Nothing is written."""
    return Due.of(sync(service, me, repository_id, check=True))


@router.post("")
def sync_repository(
    service: Served, me: Maintainer, repository_id: web.Id, given: BranchRequest | None = None
) -> Receipt:
    """Commit the approved text to a branch. `tip` is null if nothing was due."""
    done = sync_to_branch(service, me, repository_id, **(given or BranchRequest()).model_dump())
    return Receipt(done.branch, done.tip, done.pushed, Due.of(done.synced))
