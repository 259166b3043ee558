"""The command that says which models can be used here, and how to add one."""

import shutil
import textwrap
from typing import Any

import click
import trio
from msgspec import Struct

from runtime.cli import FAILED, flags
from runtime.cli.terminal import counted, say, say_json
from runtime.models.dispatch.attempt import Attempt
from runtime.models.pool import Models
from runtime.models.provider import ProviderError, Spec
from runtime.models.registry import PROVIDERS
from runtime.models.spec import parse_spec
from runtime.settings import Settings
from runtime.system.secrets import scrub
from runtime.values.calls import Block, Request
from runtime.values.errors import MootError
from runtime.values.text import EMPTY, Text

_HEADINGS = {True: "Usable here:", None: "Not known without trying:", False: "Not usable yet:"}
_GREETING = Request(
    Text("You are testing a connection."),
    (Block(EMPTY, Text("Reply with one word: ready")),),
    max_tokens=1_000,
    effort="low",
)


class Finding(Struct, frozen=True):
    spec: str
    usable: bool | None
    """None if only trying it would tell."""
    detail: str


@click.command("doctor")
@click.option(
    "--try",
    "tried",
    metavar="SPEC",
    multiple=True,
    help="Make one small call to this model, which may be billed. May be repeated.",
)
@click.option("--settings", type=flags.PATH, metavar="FILE", help="Read this settings file.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def command(tried: tuple[str, ...], as_json: bool, **given: Any) -> int:
    """Say which models can be used here, and how to add one.

    Without --try it starts no program and contacts nothing. The exit status is 1 if no model is
    known to be usable, or if one that was tried did not answer.
    """
    settings = flags.settings_from(given)
    if tried:
        findings = [trio.run(_try, spec, settings) for spec in tried]
    else:
        findings = [_examine(spec, settings) for spec in _candidates(settings)]
    usable = [finding.usable for finding in findings]
    if as_json:
        say_json(findings)
    else:
        _show(findings)
        if not tried:
            say("\nChoose one with --model SPEC. No key or login was checked: to make one small")
            say("call, which may be billed, run `doctor --try SPEC`.")
    return 0 if (all(usable) if tried else any(usable)) else FAILED


def _candidates(settings: Settings) -> list[str]:
    """Each provider, by its configured models or else by its form, then what the settings name."""
    specs = []
    for prefix, kind in PROVIDERS.items():
        form = kind.form.partition("[")[0]
        specs += [str(Spec(prefix, model)) for model in kind.configured(settings)] or [form]
    named = (settings.model, settings.lead_model, *settings.allow_models)
    return list(dict.fromkeys((*specs, *filter(None, named))))


def _examine(text: str, settings: Settings) -> Finding:
    try:
        spec = parse_spec(text)
    except MootError as error:
        return Finding(text, False, str(error))
    kind = PROVIDERS[spec.kind]
    cause = kind.missing(spec, settings)
    usable = not cause if cause or kind.evident(spec) else None
    return Finding(text, usable, " ".join(filter(None, (cause, kind.about))))


async def _try(spec: str, settings: Settings) -> Finding:
    async with Models(settings) as models:
        try:
            model = await models.open(spec)
            permit = await model.limiter.acquire(None, _GREETING.tokens)
            reply = await Attempt(model, permit, None, lambda text: None).run(_GREETING)
            if isinstance(reply, ProviderError):
                raise reply
        except MootError as error:
            return Finding(spec, False, scrub(str(error), models.secrets()))
    if not reply.text:
        return Finding(spec, False, "Its reply was empty.")
    used = f", for {counted(reply.usage.total, 'token')}" if reply.usage else ""
    return Finding(spec, True, f"It answered{used}.")


def _show(findings: list[Finding]) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    for usable, heading in _HEADINGS.items():
        if group := [finding for finding in findings if finding.usable == usable]:
            say(heading)
        for finding in group:
            say(f"  {finding.spec}")
            for line in textwrap.wrap(
                finding.detail, max(width - 6, 20), break_long_words=False, break_on_hyphens=False
            ):
                say(f"      {line}")
