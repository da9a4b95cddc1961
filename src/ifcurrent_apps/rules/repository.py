"""Every call to git.

Apart from a push, only plumbing commands are used, so a person's settings cannot change an answer.
No hook runs, and nothing goes through a shell. Paths travel on standard input, and a revision is
resolved to an object id before any other command sees it, so neither can be taken for an option.
"""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self

from ifcurrent_apps.site.errors import Conflict, Invalid

PUSH_SECONDS = 60

_GIT = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
# Git exports these to hooks, where they would point us at the repository that ran the hook.
_LOCATORS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}
_FALLBACK_IDENTITY = ("-c", "user.name=ifcurrent-rules", "-c", "user.email=rules@localhost")


class Entry(NamedTuple):
    """A path in a commit."""

    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        """False for a symlink and for a submodule."""
        return self.mode.startswith("100")


class FileChange(NamedTuple):
    """What one commit did to a path that existed before it. `to` is None for a deletion."""

    commit: str
    path: str
    to: str | None
    old_blob: str
    new_blob: str


@dataclass(frozen=True)
class Repository:
    """A git work tree. Paths are relative to `root` and use forward slashes."""

    root: Path

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Return the repository that `path` is in."""
        if not os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it never raises
            raise Invalid(f"{path} is not a folder. Give the path of a git repository.")
        answer = cls(Path(path))._run("rev-parse", "--show-toplevel")
        if answer.returncode:
            raise Invalid(
                f"{path} is not a git repository with a work tree. Give the path of a clone, "
                f"or run `git init` there. (git: {_complaint(answer.stderr)})"
            )
        return cls(Path(os.fsdecode(answer.stdout.removesuffix(b"\n"))).resolve())

    def locate(self, path: str) -> str:
        """Return where `path` really is once symlinks are followed, provided that is inside."""
        if "\0" not in path:
            real = Path(os.path.realpath(self.root / path))
            if real.is_relative_to(self.root):
                inside = real.relative_to(self.root)
                if ".git" not in map(str.lower, inside.parts):
                    return inside.as_posix()
        raise Invalid(
            f"{path} leads outside the repository's files, so it is neither read nor written. "
            "Keep its text in the repository."
        )

    def work_tree(self) -> list[str]:
        """List tracked files, and untracked ones that are not ignored."""
        return _fields(self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard"))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Return those of `paths` that git would ignore. A folder ends with a slash."""
        # Git refuses to look beyond a symlink, and "./" keeps a leading colon literal.
        folders = {
            path: self.root / PurePosixPath(path.rstrip("/") + "/x").parent for path in paths
        }
        asked = [
            f"./{p}\0" for p, folder in folders.items() if os.path.realpath(folder) == str(folder)
        ]
        if not asked:
            return set()
        answer = self._run("check-ignore", "--no-index", "-z", "--stdin", stdin="".join(asked))
        return {path.removeprefix("./") for path in _fields(answer.stdout)}

    def resolve(self, revision: str) -> str | None:
        """Return the id of the commit that `revision` names, if there is one."""
        if not revision.isprintable() or revision.startswith("^"):
            return None
        answer = self._run(
            "rev-parse", "-q", "--verify", "--end-of-options", revision + "^{commit}"
        )
        return None if answer.returncode else answer.stdout.decode().strip()

    def head(self) -> str | None:
        """Return the current commit, or None before the first."""
        return self.resolve("HEAD")

    def is_shallow(self) -> bool:
        return self._line("rev-parse", "--is-shallow-repository") == "true"

    def first_commits(self, commit: str) -> list[str]:
        """List where the history of `commit` begins. In a shallow clone, that is the cut."""
        return self._line("rev-list", "--max-parents=0", _id(commit)).split()

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self._run("merge-base", "--is-ancestor", _id(older), _id(newer)).returncode == 0

    def tree(self, commit: str) -> dict[str, Entry]:
        rows = (row.split("\t", 1) for row in _fields(self._git("ls-tree", "-rz", _id(commit))))
        return {path: Entry(about[:6], about.rpartition(" ")[2]) for about, path in rows}

    def commits(self, head: str, since: str | None = None) -> list[str]:
        """List the commits that `head` has and `since` lacks, parents before their children."""
        excluded = [f"^{_id(since)}"] if since else []
        return self._line("rev-list", "--topo-order", "--reverse", _id(head), *excluded).split()

    def changes(self, commits: Iterable[str]) -> Iterator[FileChange]:
        """Stream the edits, renames and deletions of `commits`, in their order.

        A merge counts only for what differs from all its parents: the rest has its own commit.
        """
        command = ("diff-tree", "--stdin", "-r", "-z", "-c", "--raw", "-M", "--diff-filter=DMRT")
        with tempfile.TemporaryFile() as wanted:
            wanted.writelines(f"{_id(commit)}\n".encode() for commit in commits)
            wanted.seek(0)
            with self._start(*command, stdin=wanted) as git:
                assert git.stdout
                yield from _parse_changes(_stream_fields(git.stdout))
        if git.returncode:
            raise Invalid(f"Git could not read the history of {self.root}. Run `git fsck` there.")

    @contextmanager
    def reader(self, limit: int) -> Iterator[Callable[[str], bytes | None]]:
        """Yield a function that reads a blob by its id or as `commit:path`, all in one process.

        It returns None for what is missing, is not a file or is longer than `limit`.
        """
        with self._start("cat-file", "--batch", stdin=subprocess.PIPE) as git:

            def read(name: str) -> bytes | None:
                assert git.stdin
                assert git.stdout
                if any(character in name for character in "\0\r\n"):
                    return None
                git.stdin.write(name.encode(errors="replace") + b"\n")
                git.stdin.flush()
                header = git.stdout.readline().split()
                if not header:
                    raise Invalid(
                        f"Git could not read {name} in {self.root}. Run `git fsck` there."
                    )
                if not header[-1].isdigit():
                    return None
                size = int(header[-1])
                if header[1] == b"blob" and size <= limit:
                    return git.stdout.read(size + 1)[:-1]
                for left in range(size + 1, 0, -(1 << 16)):
                    git.stdout.read(min(left, 1 << 16))
                return None

            yield read

    def branch_tip(self, branch: str) -> str | None:
        """Return where `branch` points, refusing a branch that must not be committed to."""
        ref = f"refs/heads/{branch}"
        if (
            not branch.isprintable()
            or branch.startswith("-")
            or branch in ("HEAD", "@")
            or self._run("check-ref-format", ref).returncode
        ):
            raise Invalid(
                f"{branch!r} is not a valid branch name. Use one like rules/update.", field="branch"
            )
        if f"branch {ref}" in self._line("worktree", "list", "--porcelain").splitlines():
            raise Invalid(
                f"The branch {branch} is checked out, and a commit would leave its work tree "
                "behind. Name another branch, or sync without one.",
                field="branch",
            )
        answer = self._run("show-ref", "--verify", "--hash", ref)
        return None if answer.returncode else answer.stdout.decode().strip()

    def create_commit(self, parent: str, files: Mapping[str, bytes], message: str) -> str:
        """Store a commit that is `parent` with `files` replaced. No branch or index moves."""
        modes = {path: entry.mode for path, entry in self.tree(parent).items()}
        rows = "".join(
            f"{modes.get(path, '100644')} {self._line('hash-object', '-w', '--stdin', stdin=data)}"
            f"\t{path}\0"
            for path, data in files.items()
        )
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            self._git("read-tree", _id(parent), index=index)
            self._git("update-index", "-z", "--index-info", stdin=rows, index=index)
            tree = self._git("write-tree", index=index).decode().strip()
        anonymous = any(
            self._run("var", f"GIT_{r}_IDENT").returncode for r in ("AUTHOR", "COMMITTER")
        )
        identity = _FALLBACK_IDENTITY if anonymous else ()
        return self._line(*identity, "commit-tree", tree, "-p", parent, stdin=message + "\n")

    def move_branch(self, branch: str, old: str | None, new: str) -> None:
        """Point `branch` at `new`, only if it is still at `old` (None: it does not exist)."""
        self.branch_tip(branch)
        expected = _id(old) if old else ""
        answer = self._run("update-ref", "--no-deref", f"refs/heads/{branch}", _id(new), expected)
        if answer.returncode == 0:
            return
        if self.branch_tip(branch) != old:
            raise Conflict("BRANCH_MOVED", f"Someone moved {branch} meanwhile. Sync again.")
        raise Invalid(f"Git cannot write the branch {branch}: {_complaint(answer.stderr)}")

    def has_origin(self) -> bool:
        return self._run("config", "--get", "remote.origin.url").returncode == 0

    def push(self, branch: str, commit: str) -> None:
        """Move `branch` on origin forward to `commit`, with this machine's git credentials."""
        if not self.has_origin():
            raise Invalid("The clone has no remote called origin to push to.", field="push")
        command = ("push", "--no-follow-tags", "origin", f"{_id(commit)}:refs/heads/{branch}")
        with self._start(*command, stdin=subprocess.DEVNULL) as git:
            with suppress(subprocess.TimeoutExpired):
                git.communicate(timeout=PUSH_SECONDS)
            git.kill()
        if git.returncode:  # its own words stay out: they may quote a URL with a password
            raise Conflict(
                "PUSH_FAILED",
                f"The commit is on {branch}, but origin did not take it. If that branch has other "
                "commits there, choose another name. If not, try `git push` in the server's clone.",
            )

    def _line(self, *arguments: str, stdin: str | bytes = b"") -> str:
        return self._git(*arguments, stdin=stdin).decode(errors="replace").strip()

    def _git(self, *arguments: str, stdin: str | bytes = b"", index: Path | None = None) -> bytes:
        answer = self._run(*arguments, stdin=stdin, index=index)
        if answer.returncode:
            raise Invalid(f"Git failed in {self.root}: {_complaint(answer.stderr)}")
        return answer.stdout

    def _run(
        self, *arguments: str, stdin: str | bytes = b"", index: Path | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        pipe = subprocess.PIPE
        with self._start(*arguments, stdin=pipe, stderr=pipe, index=index) as git:
            out, err = git.communicate(stdin.encode() if isinstance(stdin, str) else stdin)
        return subprocess.CompletedProcess(arguments, git.returncode, out, err)

    def _start(
        self,
        *arguments: str,
        stdin: int | IO[bytes],
        stderr: int = subprocess.DEVNULL,
        index: Path | None = None,
    ) -> subprocess.Popen[bytes]:
        env = {name: value for name, value in os.environ.items() if name not in _LOCATORS}
        env |= {"GIT_FLUSH": "0", "GIT_TERMINAL_PROMPT": "0"}  # no write for each commit; no asking
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        command = (*_GIT, "-C", str(self.root), *arguments)
        try:
            return subprocess.Popen(
                command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, env=env
            )
        except FileNotFoundError:
            raise Invalid("Git is not installed, or is not on PATH. Install it.") from None


def is_object_id(text: str) -> bool:
    return len(text) in (40, 64) and not text.strip("0123456789abcdef")


def _id(text: str) -> str:
    if not is_object_id(text):
        raise Invalid(f"{text!r} is not a full commit id.")
    return text


def _complaint(stderr: bytes) -> str:
    return " ".join(stderr.decode(errors="replace").removeprefix("fatal: ").split())


def _fields(output: bytes) -> list[str]:
    return output.decode(errors="replace").split("\0")[:-1]


def _stream_fields(output: IO[bytes]) -> Iterator[str]:
    rest = b""
    while chunk := output.read(1 << 16):
        whole, end, rest = (rest + chunk).rpartition(b"\0")
        yield from _fields(whole + end)


def _parse_changes(fields: Iterator[str]) -> Iterator[FileChange]:
    """Read git's raw diff format: one colon a parent, then modes, blobs, a status and paths."""
    commit = ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        parents = field.count(":")
        *about, status = field.split()
        path = next(fields)
        to = next(fields) if parents == 1 and status[0] == "R" else path
        yield FileChange(
            commit, path, None if status[0] == "D" else to, about[parents + 1], about[-1]
        )
