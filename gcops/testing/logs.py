"""What gcops logs, such as what the sanitizer does not check, for those who must show it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Each comes once."""
    warnings: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (message := record.getMessage().removeprefix("gcops: ")) not in warnings:
                warnings.append(message)

    logger, collector = logging.getLogger("gcops"), Collector(logging.WARNING)
    logger.addHandler(collector)
    try:
        yield warnings
    finally:
        logger.removeHandler(collector)
