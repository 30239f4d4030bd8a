"""Failures that are shown as one message, never as a traceback."""


class PlayfiloError(Exception):
    """The message names the cause and the way out."""


class UsageError(PlayfiloError):
    """The command line or a call's arguments are wrong."""


def describe_failure(error: BaseException) -> str:
    return str(error) if isinstance(error, PlayfiloError) else f"{type(error).__name__}: {error}"
