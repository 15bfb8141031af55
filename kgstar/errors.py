"""The error that users are meant to read."""


class KgstarError(Exception):
    """A fault in the input, the request or the workspace. The command prints it without a traceback."""
