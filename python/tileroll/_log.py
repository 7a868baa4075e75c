"""The `tileroll` logger, which hears of each binary that a kernel needs."""

import logging

_LOGGER = logging.getLogger("tileroll")


def report_compile(subject: str, reason: str, seconds: float, cached: bool) -> None:
    """`_core` calls this."""
    if cached:
        _LOGGER.debug("loaded %s from the cache in %.2f s: %s", subject, seconds, reason)
    else:
        _LOGGER.info("compiled %s in %.2f s: %s", subject, seconds, reason)
