"""Errors that a person is meant to read. The command line prints them without a traceback."""


class OfferwiseError(Exception):
    """Something failed while running."""

    exit_status = 1


class BadInput(OfferwiseError):
    """A setting, file or address is wrong. The message names it and where it came from."""

    exit_status = 2


class Unsatisfied(OfferwiseError):
    """The job does not get all that it asks for."""

    exit_status = 3
