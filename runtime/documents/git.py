"""What git knows of a change. It blocks, and never touches the user's index or files."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from runtime.documents.errors import Unreadable
from runtime.documents.folder import Folder
from runtime.documents.reading import printable
from runtime.system.children import child_environment
from runtime.values.change import BASE_FOLDER, Change
from runtime.values.errors import InputError

BRANCH, STAGED = "branch", "staged"

_CHECKOUT = (
    *("-c", "core.symlinks=false"),  # A link is checked out as text, so it leads nowhere.
    *("-c", "core.sparseCheckout=false"),
    *("-c", "core.splitIndex=false"),
)
_DIFF = (
    *("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--find-renames"),
    *("--submodule=short", "--unified=10", "--src-prefix=a/", "--dst-prefix=b/"),
)
_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_KEEP_SECONDS = 3 * 24 * 3600


class Sides(NamedTuple):
    """The trees before and after a change."""

    title: str
    base: str
    revision: str
    messages: str = ""
    """Those of its commits."""
    left_out: tuple[str, ...] = ()
    """Untracked files that are hidden, and so may hold secrets."""


class GitFailed(InputError):
    pass


class Git:
    """The repository that holds `folder`."""

    def __init__(self, folder: Path) -> None:
        self.top = self._given = folder
        try:
            self.top = Path(self._word("rev-parse", "--show-toplevel"))
        except GitFailed as error:
            raise InputError(
                f"{folder} is not in a git repository that can be read. {error} Run this in one, "
                "name one with --root, or give a patch with --doc."
            ) from None

    def sides(self, wanted: str) -> Sides:
        """`wanted` is `branch`, `staged`, or a range as `git diff` reads it."""
        if wanted == STAGED:
            with self._index(copy=True) as index:
                staged = self._word("write-tree", index=index)
            return Sides("the staged changes", self._tree(self._find("HEAD")), staged)
        if wanted == BRANCH:
            default = self._default_branch()
            base = self._fork_point(default, "HEAD") if self._find("HEAD") else ""
            return self._uncommitted(f"this branch and uncommitted work, against {default}", base)
        if wanted.endswith("^!"):
            last = self._commit(wanted.removesuffix("^!"))
            return self._between(wanted, self._parent(last), last)
        left, dots, right = wanted.partition("..." if "..." in wanted else "..")
        if not dots:
            return self._uncommitted(f"the working tree, against {wanted}", self._commit(wanted))
        left, right = left or "HEAD", right or "HEAD"
        base = self._fork_point(left, right) if dots == "..." else self._commit(left)
        return self._between(wanted, base, self._commit(right))

    def around(self, patch: str, title: str) -> Sides | None:
        """The sides of a patch that applies to HEAD, or that HEAD has already."""
        head = self._tree(self._find("HEAD"))
        for reverse in ((), ("--reverse",)):
            with suppress(GitFailed), self._index() as index:
                self._run("read-tree", head, index=index)
                apply = ("apply", "--cached", "--ignore-whitespace", *reverse)
                self._run(*apply, index=index, stdin=f"{patch}\n".encode())
                other = self._word("write-tree", index=index)
                return Sides(title, other, head) if reverse else Sides(title, head, other)
        return None

    def has(self, tree: str) -> bool:
        with suppress(GitFailed):
            return self._word("cat-file", "-t", "--end-of-options", tree) == "tree"
        return False

    def diff(self, sides: Sides) -> str:
        return self._run(*_DIFF, sides.base, sides.revision, "--").decode(errors="replace")

    def checkout(self, change: Change, purpose: str = "read") -> Path:
        """A cached copy of the revision, with the base inside it. Each purpose has its own."""
        if not all(map(_OBJECT_ID.fullmatch, (change.base, change.revision))):
            raise InputError("The journal names a revision that is no id of git's.")
        if self.top != self._given.resolve():
            raise InputError(f"Seats would read all of {self.top}. Give that folder as --root.")
        name = hashlib.sha256(os.fsencode(f"{self.top}\0{change.base}\0{change.revision}"))
        cache = user_cache_path("moot") / "checkouts"
        folder = cache / f"{name.hexdigest()[:16]}-{purpose}"
        if not folder.is_dir():
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_old(cache)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                new = Path(scratch, "new")
                self._export(change.revision, new, Path(scratch, "index"))
                with suppress(FileNotFoundError):  # The project has something of that name.
                    (new / BASE_FOLDER).rename(Path(scratch, "displaced"))
                self._export(change.base, new / BASE_FOLDER, Path(scratch, "base index"))
                with suppress(OSError):  # Another seat was faster.
                    new.rename(folder)
        os.utime(folder)
        return folder

    def _export(self, tree: str, folder: Path, index: Path) -> None:
        """`index` lies in the cache, which is swept, since a stopped run kills this process."""
        folder.mkdir()
        self._run(*_CHECKOUT, "read-tree", tree, index=index)
        self._run(*_CHECKOUT, "checkout-index", "--all", f"--prefix={folder}/", index=index)

    def _between(self, title: str, base: str, last: str) -> Sides:
        return Sides(title, self._tree(base), self._tree(last), self._messages(base, last))

    def _uncommitted(self, title: str, base: str) -> Sides:
        folder, new, hidden = Folder(self.top), [], []
        for name in self._run("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1]:
            try:
                if folder.resolve(os.fsdecode(name)).is_file():
                    new.append(name + b"\0")
            except Unreadable as cause:
                if "workspace" not in str(cause):
                    hidden.append(printable(os.fsdecode(name)))
        with self._index(copy=True) as index:
            self._run("add", "--update", index=index)
            self._run("update-index", "--add", "-z", "--stdin", index=index, stdin=b"".join(new))
            tree = self._word("write-tree", index=index)
        messages = self._messages(base, "HEAD") if base else ""
        return Sides(title, self._tree(base), tree, messages, tuple(hidden))

    def _default_branch(self) -> str:
        if not self._find("HEAD"):
            return "an empty repository"
        if found := next(filter(self._find, _DEFAULT_BRANCHES), None):
            return found
        raise InputError(
            f"There is no default branch to compare with: none of {', '.join(_DEFAULT_BRANCHES)} "
            "exists. Name the base, as in --diff trunk...HEAD."
        )

    def _find(self, name: str) -> str:
        """The id of a commit, or ""."""
        with suppress(GitFailed):
            found = self._word("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
            return found if _OBJECT_ID.fullmatch(found) else ""
        return ""

    def _commit(self, name: str) -> str:
        if found := self._find(name):
            return found
        raise InputError(
            f'The repository {self.top} has no revision "{printable(name[:200])}". Check the '
            "name; a shallow clone may need `git fetch --unshallow`."
        )

    def _parent(self, commit: str) -> str:
        """Empty for the first commit. A shallow clone hides a parent, which is refused."""
        header = self._run("cat-file", "commit", commit).partition(b"\n\n")[0]
        return self._commit(f"{commit}^") if b"\nparent " in header else ""

    def _fork_point(self, left: str, right: str) -> str:
        commits = self._commit(left), self._commit(right)
        try:
            return self._word("merge-base", *commits)
        except GitFailed:
            raise InputError(
                f"{printable(left)} and {printable(right)} share no history here. A shallow clone "
                "needs `git fetch --unshallow`."
            ) from None

    def _tree(self, commit: str) -> str:
        return self._word("rev-parse", f"{commit}^{{tree}}") if commit else self._word("mktree")

    def _messages(self, base: str, last: str) -> str:
        commits = f"{base}..{last}" if base else last
        form = ("--no-merges", "--no-show-signature", "--max-count=30", "--format=%B")
        return self._run("log", *form, commits, "--").decode(errors="replace").strip()

    @contextmanager
    def _index(self, *, copy: bool = False) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="moot-") as scratch:
            index = Path(scratch, "index")
            if copy:
                with suppress(FileNotFoundError):
                    # With its time, by which git tells whether a file may have changed since.
                    shutil.copy2(self.top / self._word("rev-parse", "--git-path", "index"), index)
            yield index

    def _word(self, *args: str, index: Path | None = None) -> str:
        return os.fsdecode(self._run(*args, index=index)).removesuffix("\n")

    def _run(self, *args: str, index: Path | None = None, stdin: bytes = b"") -> bytes:
        variables = child_environment(["XDG_CONFIG_HOME"]) | {"GIT_LFS_SKIP_SMUDGE": "1"}
        if index:
            variables["GIT_INDEX_FILE"] = str(index)
        try:
            done = subprocess.run(
                ["git", *args], cwd=self.top, env=variables, input=stdin, capture_output=True
            )
        except (OSError, ValueError) as error:
            raise GitFailed(f"git could not be run: {error}.") from None
        if done.returncode:
            said = printable(done.stderr.decode(errors="replace"))[:400]
            raise GitFailed(f"git said: {said.rstrip('.')}.")
        return done.stdout


def _remove_old(cache: Path) -> None:
    for folder in cache.iterdir():
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - _KEEP_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
