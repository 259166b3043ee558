"""Structured logs that stay silent until an interface, or the host program, asks for them."""

import logging

import structlog

LOGGER = "moot"

logging.getLogger(LOGGER).addHandler(logging.NullHandler())

# Wrapping one logger leaves structlog's global configuration to the host.
log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    logging.getLogger(LOGGER),
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.render_to_log_kwargs,
    ],
    cache_logger_on_first_use=True,
)
"""Fields reach handlers as attributes of the log record."""
