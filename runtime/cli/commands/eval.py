"""`eval`: whether a protocol beats one call, on known answers or before a blind judge."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runtime.cli import flags
from runtime.cli.terminal import (
    command_line,
    console,
    is_terminal,
    program,
    say,
    say_json,
    shown,
    tell,
)

if TYPE_CHECKING:
    from runtime.engine.manager import Manager, Running
    from runtime.engine.options import Options
    from runtime.evaluation.memos.contest import Contest
    from runtime.evaluation.running import Evaluation


@click.command("eval")
@click.argument("paths", metavar="DATASET | BRIEF...", type=flags.PATH, nargs=-1, required=True)
@click.option("--protocol", required=True, metavar="PROTOCOL", help="The protocol to measure.")
@click.option("--question-column", default="question", metavar="NAME", help="Default: question.")
@click.option("--answer-column", default="answer", metavar="NAME", help="Default: answer.")
@click.option("--evidence-column", metavar="NAME", help="Text that seats get as a document.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Take only the first N items.")
@click.option("--judge-model", metavar="SPEC", help="Judges the memos. Default: the lead's model.")
@click.option(
    "--gates",
    type=click.Choice(["auto", "pause"], case_sensitive=False),
    help="With briefs: take each gate's default, or pause there. Default: auto.",
)
@flags.mode_flags
@flags.switch("audit", "Measure order sensitivity. Default: as the protocol says.")
@click.option(
    "--out",
    type=flags.PATH,
    metavar="DIR",
    help="The evaluation's folder. Default: debate-workspace/eval-DATASET-PROTOCOL.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1),
    default=4,
    metavar="N",
    help="How many items run at once. Default: 4.",
)
@click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
@flags.model_flags
@flags.log_flags
def command(**given: Any) -> None:
    """Compare a protocol with one call.

    DATASET is a CSV, JSON or JSON Lines file of questions with known answers. A vote that spends
    as many tokens answers them too.

    Each BRIEF is a TOML file with an open question. A blind judge compares the protocol's memo
    with that of one call, in both orders.

    Here --budget caps the whole evaluation. The same command again goes on from where it stopped.
    """
    import trio

    from runtime.cli.session.debate import EXIT_CODES

    flags.configure_logs(given)
    batch = trio.run(_evaluate, given)
    scores, table = _publish(batch)
    say_json(scores) if given["as_json"] else say(table)
    tell(f"\nThe scores and every run are in {shown(batch.out)}.")
    _say_who_is_needed(batch.waiting)
    status, _, reason = batch.standing
    if status != "complete":
        tell(f"\n{reason}\nTo go on, run the same command again.")
    sys.exit(EXIT_CODES[status])


async def _evaluate(given: flags.Given) -> "Evaluation | Contest":
    import signal

    import trio

    from runtime.cli.session.progress import ProgressDisplay
    from runtime.engine.manager import open_manager
    from runtime.models.pool import Models
    from runtime.system.background import until

    downloads = ProgressDisplay(console(stderr=True), silent=given["log_json"])
    models = Models(flags.settings_from(given), on_download=downloads.download)
    async with open_manager(models) as manager:
        batch = _batch(manager, given)
        try:
            await batch.open()
        finally:
            downloads.clear()
        batch.on_start = partial(_keep_flags, given)
        with (
            trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals,
            _progress(batch) as batch.on_progress,
        ):
            async with until(signals.__anext__):
                await batch.run(given["concurrency"])
    return batch


def _batch(manager: "Manager", given: flags.Given) -> "Evaluation | Contest":
    from runtime.documents.toml import encoding_notices
    from runtime.engine.run_index import WORKSPACES
    from runtime.evaluation.arms import Arms
    from runtime.evaluation.dataset import read_dataset
    from runtime.evaluation.memos.contest import Contest
    from runtime.evaluation.running import Evaluation

    paths, protocol, options = given["paths"], given["protocol"], flags.options_from(given)
    briefs = all(path.suffix.lower() == ".toml" for path in paths)
    name = "briefs" if briefs else paths[0].stem
    out = given["out"] or Path(WORKSPACES, f"eval-{name}-{Path(protocol).stem}")
    if briefs:
        chosen = paths[: given["limit"]]
        return Contest(manager, protocol, options, chosen, out, given["judge_model"])
    if len(paths) > 1:
        raise click.UsageError("Give one data set, or any number of briefs that end in .toml.")
    if given["judge_model"] or given["gates"]:
        raise click.UsageError("--judge-model and --gates are for briefs, not for a data set.")
    columns = (given[f"{name}_column"] for name in ("question", "answer", "evidence"))
    with encoding_notices() as notices:
        items = read_dataset(paths[0], *columns)
    for notice in notices:
        tell(f"Notice: {notice}")
    return Evaluation(manager, Arms(protocol, options, items), items[: given["limit"]], out)


def _publish(batch: "Evaluation | Contest") -> tuple[object, str]:
    from runtime.evaluation import publishing, table
    from runtime.evaluation.memos import table as memo_table
    from runtime.evaluation.memos.contest import Contest

    if isinstance(batch, Contest):
        judged = publishing.publish_memos(batch)
        return judged, memo_table.table(judged)
    scores = publishing.publish(batch)
    return scores, table.table(scores)


def _keep_flags(given: flags.Given, running: "Running", options: "Options") -> None:
    """The host's workers take such a run further, under the flags that it has here."""
    from runtime.cli.host_flags import keep_flags

    if running.folder and running.run.setups[-1].has_host_seats:
        chosen = {"gates": options.tuning.gates, "allow_models": options.named_models}
        keep_flags(running.folder, running.id, {**given, **chosen})


def _say_who_is_needed(waiting: Mapping[Path, str]) -> None:
    from runtime.cli.format.tasks import overview
    from runtime.cli.host_run import HostRun

    for folder, cause in waiting.items():
        if cause == "host":
            tell(f"\n{shown(folder)} waits for workers:\n{overview(HostRun(str(folder)))}")
        else:
            resume = command_line(["resume", shown(folder)])
            tell(f"\n{shown(folder)} waits at a gate:\n  {program()} {resume}")


@contextmanager
def _progress(evaluation: "Evaluation | Contest") -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and elsewhere a line for each item."""
    from rich import progress

    terminal, total = is_terminal(sys.stderr), len(evaluation.trials)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        speed_estimate_period=3600,
    )
    task, told = bar.add_task("", total=total), -1

    def update() -> None:
        nonlocal told
        done = len(evaluation.done)
        spend = f"{evaluation.charged:.2f} of {evaluation.setup.budget:g} USD"
        line = f"{done} of {total} items, {spend}"
        if told < 0:  # What an earlier start finished says nothing of the speed.
            bar.reset(task, completed=done)
        bar.update(task, completed=done, description=line)
        if done != told and not terminal:
            tell(line)
        told = done

    update()
    with bar if terminal else nullcontext():
        yield update
