"""Every failure that a user can meet: a stable code, a message and a remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class OutladeError(Exception):
    """The base of all expected failures. Neither text may hold a secret."""

    exit_status = 2
    retryable = False

    def __init__(self, code: str, message: str, remedy: str) -> None:
        super().__init__(code, message, remedy)
        self.code = code
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}"


class InputError(OutladeError):
    """The request, a setting or an input file is wrong."""


class LimitError(InputError):
    """An input is past a stated limit."""


class CheckError(OutladeError):
    """A verification, a validation or the check of our own output failed."""

    exit_status = 1


class OutsideError(OutladeError):
    """A database, disk or server failed in a way that a retry will not mend."""

    exit_status = 3


class PassingError(OutsideError):
    """A database, disk or server failed, and a retry may succeed."""

    retryable = True


def bad_option(message: str, remedy: str) -> InputError:
    return InputError("bad_option", message, remedy)


@contextmanager
def file_errors() -> Iterator[None]:
    """Turn the operating system's errors into ours."""
    try:
        yield
    except OSError as error:
        raise _from_os_error(error) from error


def _from_os_error(error: OSError) -> OutladeError:
    reason = error.strerror or str(error)
    message = f"{error.filename}: {reason}." if error.filename else f"{reason}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return PassingError(
            "disk_full",
            f"There is no room on the disk for the result ({reason}).",
            "Free some space or write to another disk, then try again.",
        )
    if isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError):
        return InputError("bad_path", message, "Check the path.")
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        return OutsideError("not_permitted", message, "Check the permissions, or use another path.")
    return PassingError("io_failed", message, "Check the disk, then try again.")
