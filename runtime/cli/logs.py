"""Logs on standard error, as lines for people or as JSON."""

import logging
import sys
from contextlib import suppress

import structlog

from runtime.cli.terminal import inert
from runtime.system.logs import LOGGER
from runtime.system.secrets import scrub


class _Stderr(logging.Handler):
    """Looks standard error up each time, because the live view stands in for it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            sys.stderr.write(f"{inert(scrub(self.format(record)))}\n")


def log_to_stderr(level: str, as_json: bool) -> None:
    steps = structlog.processors
    first = ["timestamp", "level", "event", "run", "actor", "phase"]
    lines = steps.LogfmtRenderer(key_order=first, drop_missing=True, bool_as_flag=False)
    handler = _Stderr()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                steps.TimeStamper("iso"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                steps.format_exc_info,
            ],
            processor=steps.JSONRenderer() if as_json else lines,
        )
    )
    logger = logging.getLogger(LOGGER)
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(level.upper())
