"""`worker`: run a cluster's debates."""

from typing import Any

import click

from runtime.cli import flags
from runtime.cli.cluster_flags import temporal_flags
from runtime.cli.terminal import tell

_CHOSEN_AT_ADMISSION = {
    "model": "--model",
    "lead_model": "--lead-model",
    "seats": "--seat",
    "fallbacks": "--fallback",
    "max_redos": "--max-redos",
    "review": "--moderate/--no-moderate",
    "screen": "--screen/--no-screen",
    "budget": "--budget",
}


@click.command()
@click.option("--store", envvar="MOOT_STORE", metavar="postgresql://…", help="The journals.")
@temporal_flags
@click.option(
    "--max-running",
    type=click.IntRange(1),
    default=100,
    metavar="N",
    help="Debates that this worker runs at once. Default: 100.",
)
@click.option(
    "--max-attempts",
    type=click.IntRange(1),
    default=5,
    metavar="N",
    help="A debate fails after this many workers in a row die without advancing it. Default: 5.",
)
@click.option(
    "--heartbeat-timeout",
    type=click.FloatRange(1, 3600),
    default=20,
    metavar="SECONDS",
    help="How long a worker may be silent before another takes its debates. Default: 20.",
)
@flags.grace_flag
@flags.model_flags
@flags.tool_flags
@flags.log_flags
def command(**given: Any) -> int:
    """Run the debates that a cluster's servers admit.

    A debate keeps the models, budget and checks that it was admitted with. Here, a flag that names
    a model only allows a debate to use it.
    """
    from runtime.cluster import require_extra
    from runtime.cluster.addresses import addresses_from

    require_extra("psycopg", "psycopg_pool", "temporalio")
    addresses = addresses_from(given)

    import trio

    from runtime.cluster.temporal.worker import Policy, work
    from runtime.engine.setups import toolbox_for

    flags.configure_logs(given)
    operator, settings = flags.options_from(given), flags.settings_from(given)
    toolbox_for(operator, settings)  # A bad --root stops the worker now, not each debate later.
    if idle := [
        flag for name, flag in _CHOSEN_AT_ADMISSION.items() if given[name] not in (None, {})
    ]:
        tell(
            f"On a worker, {', '.join(idle)} will change no debate: each keeps what `serve` "
            "admitted it with. A model named here is only allowed."
        )
    names = ("max_running", "max_attempts", "heartbeat_timeout", "grace")
    policy = Policy(**{name: given[name] for name in names})

    def announce() -> None:
        tell(f"Working on the queue {addresses.task_queue} at {addresses.temporal}")

    if trio.run(work, addresses, settings, operator, policy, announce):
        return 0
    tell("Stopped before every debate was handed over. Other workers will take up the rest.")
    return 1
