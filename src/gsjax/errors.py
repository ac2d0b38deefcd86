"""The one exception that commands print as a line, not as a traceback."""


class UserError(ValueError):
    """Something in the user's config, data or run folder needs fixing; the message says what."""
