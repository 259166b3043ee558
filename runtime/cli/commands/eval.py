"""`eval`: whether a protocol beats one call, and a vote that spends as many tokens."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runtime.cli import flags
from runtime.cli.terminal import console, is_terminal, say, say_json, shown, tell

if TYPE_CHECKING:
    from runtime.evaluation.running import Evaluation
    from runtime.evaluation.scores import Scores


@click.command("eval")
@click.argument("dataset", type=flags.PATH)
@click.option("--protocol", required=True, metavar="PROTOCOL", help="The protocol to measure.")
@click.option("--question-column", default="question", metavar="NAME", help="Default: question.")
@click.option("--answer-column", default="answer", metavar="NAME", help="Default: answer.")
@click.option("--evidence-column", metavar="NAME", help="Text that seats get as a document.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Take only the first N items.")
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
    """Compare a protocol with one call, and with a vote that spends as many tokens.

    DATASET is a CSV, JSON or JSON Lines file of questions with known answers. Here --budget caps
    the whole evaluation. The same command again goes on from where it stopped.
    """
    import trio

    from runtime.cli.session.debate import EXIT_CODES
    from runtime.evaluation.table import table

    flags.configure_logs(given)
    scores, out = trio.run(_evaluate, given)
    say_json(scores) if given["as_json"] else say(table(scores))
    tell(f"\nThe scores, the plot and every run are in {shown(out)}.")
    if scores.status != "complete":
        tell(f"{scores.reason}\nTo go on, run the same command again.")
    sys.exit(EXIT_CODES[scores.status])


async def _evaluate(given: flags.Given) -> tuple["Scores", Path]:
    import signal

    import trio

    from runtime.cli.session.progress import ProgressDisplay
    from runtime.engine.manager import WORKSPACES, open_manager
    from runtime.evaluation.arms import Arms
    from runtime.evaluation.dataset import read_dataset
    from runtime.evaluation.publishing import publish
    from runtime.evaluation.running import Evaluation
    from runtime.models.pool import Models
    from runtime.system.background import until

    dataset, protocol = given["dataset"], given["protocol"]
    columns = (given[f"{name}_column"] for name in ("question", "answer", "evidence"))
    items = read_dataset(dataset, *columns)
    arms = Arms(protocol, flags.options_from(given), items)
    out = given["out"] or Path(WORKSPACES, f"eval-{dataset.stem}-{Path(protocol).stem}")

    downloads = ProgressDisplay(console(stderr=True), silent=given["log_json"])
    models = Models(flags.settings_from(given), on_download=downloads.download)
    async with open_manager(models) as manager:
        evaluation = Evaluation(manager, arms, items[: given["limit"]], out)
        try:
            await evaluation.open()
        finally:
            downloads.clear()
        with (
            trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals,
            _progress(evaluation) as update,
        ):
            async with until(signals.__anext__):
                await evaluation.run(given["concurrency"], update)
    return publish(evaluation), out


@contextmanager
def _progress(evaluation: "Evaluation") -> Iterator[Callable[[], None]]:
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
        done = sum(trial.done for trial in evaluation.trials)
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
