"""How gsjax speaks to its user."""

import logging

LOGGER = logging.getLogger("gsjax")


class UserError(ValueError):
    """Something in the user's config, data or run folder needs fixing; the message says what."""


class Stopped(Exception):
    """A signal ended the run."""

    def __init__(self, number: int, message: str) -> None:
        """``number`` is the signal's."""
        super().__init__(message)
        self.number = number


def say(message: str) -> None:
    """Tells the user something. Commands print it; in Python it goes to the ``gsjax`` logger."""
    LOGGER.info(message)
