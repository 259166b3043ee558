"""Copying a finished debate into a repository, and committing it turn by turn."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runtime.journal.events import Message
from runtime.protocols.language.paths import EXPORTED
from runtime.protocols.language.schema import Protocol
from runtime.protocols.results.caps import record_path
from runtime.protocols.results.files import exported
from runtime.protocols.results.record import Record
from runtime.system.children import child_environment
from runtime.system.secrets import scrub
from runtime.system.writing import inside, one_at_a_time, write_whole
from runtime.values.errors import InputError, MootError

_TRAILER = "Moot-Turn"
_GIT_VARIABLES = (
    *(f"GIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")),
    *("EMAIL", "GIT_CONFIG_GLOBAL", "XDG_CONFIG_HOME", "GNUPGHOME", "GPG_TTY", "SSH_AUTH_SOCK"),
)


class _Snapshot(NamedTuple):
    key: str
    subject: str
    files: dict[str, str]


def require_exportable(protocol: Protocol, repo: Path | None, *, commit: bool) -> None:
    if repo is None:
        if commit:
            raise InputError("--commit needs a repository. Name it with --repo DIR.")
        return
    if not any(file.export for file in protocol.files):
        raise InputError(f"{protocol.name} has no files for a repository. Leave out --repo.")
    if not repo.is_dir():
        raise InputError(f"The repository {repo} is not a folder. Check the path.")
    if commit:
        require_committable(repo)


def require_committable(repo: Path) -> None:
    try:
        _git(repo, "rev-parse", "--show-toplevel")
        _git(repo, "var", "GIT_COMMITTER_IDENT")
    except MootError as error:
        raise InputError(f"Cannot commit there. {error}") from None


def require_new(protocol: Protocol, question: str, repo: Path | None) -> None:
    if repo and (path := record_path(protocol, question)) and inside(repo, path).exists():
        raise InputError(
            f"{repo / path} holds an earlier debate of this question, and is never overwritten. "
            "Move it away, or word the question differently."
        )


def export(record: Record, repo: Path, folder: Path | None, *, commit: bool) -> None:
    """Doing it again changes nothing, and finishes an export that was cut short."""
    with one_at_a_time(repo):
        _export(record, repo, commit=commit)
    if folder:
        write_whole(folder, EXPORTED, os.fsencode(repo.resolve()))


def _export(record: Record, repo: Path, *, commit: bool) -> None:
    snapshots = list(_snapshots(record))
    rule, final = record.protocol.repository, snapshots[-1]
    reserved = (rule.plan, rule.accept and rule.accept.file) if rule else ()
    for path in final.files:
        ours = {each.files[path].encode() for each in snapshots if path in each.files}
        target = inside(repo, path)
        if path in reserved or (os.path.lexists(target) and _content(target) not in ours):
            raise MootError(
                f"{target} is not this debate's to write, so nothing was exported. The run folder "
                "has every file. Move that one away, and resume the run to export again."
            )
    log = _git(repo, "log", "--all", "-F", f"--grep={record.id}", "--format=%B") if commit else ""
    for snapshot in snapshots if commit else [final]:
        trailer = f"{_TRAILER}: {record.id} {snapshot.key}"
        done = trailer in log.splitlines()
        files = {path: text for path, text in snapshot.files.items() if path in final.files}
        for path, text in files.items() if snapshot is final or not done else ():
            write_whole(repo, path, text.encode())
        if commit and not done:
            _git(repo, "add", "--force", "--", *files)
            message = ("-m", snapshot.subject, "-m", trailer)
            _git(repo, "commit", "--only", "--allow-empty", *message, "--", *files)


def exported_to(record: Record, folder: Path) -> Path | None:
    """The repository that holds this run's record. The note alone, unproven, counts for nothing."""
    if not (note := _content(folder / EXPORTED)) or b"\0" in note:
        return None
    repo = Path(os.fsdecode(note))
    return repo if holds_record(record, repo) else None


def holds_record(record: Record, repo: Path) -> bool:
    path = record_path(record.protocol, record.brief.question)
    held = _content(inside(repo, path))
    return bool(held) and held == exported(record).get(path, "").encode()


def commit_once(record: Record, repo: Path, paths: list[str]) -> bool:
    """Commit an accepted decision's files and no others. False if they are committed already."""
    _git(repo, "add", "--force", "--", *paths)
    if not _git(repo, "diff", "--cached", "--name-only", "--", *paths):
        return False
    message = ("-m", f"Decision: {_topic(record)}", "-m", f"Moot-Run: {record.id}")
    _git(repo, "commit", "--only", *message, "--", *paths)
    return True


def _topic(record: Record) -> str:
    topic = "".join(filter(str.isprintable, " ".join(record.brief.question.split())))
    return topic[:49] + "…" if len(topic) > 50 else topic


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


def _snapshots(record: Record) -> Iterator[_Snapshot]:
    """The exported files as they stood after each debater's turn, and at the end."""
    protocol, kept = record.protocol, {turn.key for turn in record.state.transcript}
    topic = _topic(record)
    for event in record.events:
        if isinstance(event, Message) and event.key in kept and protocol.debates(event.sender):
            subject = f"Debate, round {event.round}, {protocol.title(event.sender)}: {topic}"
            yield _Snapshot(event.key, subject, exported(Record(record.events[: event.seq])))
    yield _Snapshot("verdict", f"Debate, verdict: {topic}", exported(record))


def _git(repo: Path, *args: str) -> str:
    try:
        done = subprocess.run(
            [b"git", b"--literal-pathspecs", *(arg.encode().replace(b"\0", b"") for arg in args)],
            cwd=repo,
            env=child_environment(_GIT_VARIABLES),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MootError(f"git could not be run in {repo}: {error}") from None
    if done.returncode:
        cause = scrub((done.stderr or done.stdout).decode(errors="replace").strip())[-500:]
        raise MootError(f"git {args[0]} failed in {repo}: {cause}")
    return done.stdout.decode(errors="replace")
