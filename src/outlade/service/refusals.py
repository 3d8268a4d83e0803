"""The ways in which the service says no. The HTTP layer gives each its status."""

from outlade.errors import InputError, PassingError


class MalformedError(InputError):
    """The call cannot be read, or lacks a header."""


class UnauthenticatedError(InputError):
    """No valid key or link came with the call."""


class ForbiddenError(InputError):
    """The key is valid, but not for this."""


class NotFoundError(InputError):
    """There is no such thing within the caller's reach."""


class ConflictError(InputError):
    """The thing is not in a state that allows this."""


class GoneError(InputError):
    """The bytes have expired."""


class TooLargeError(InputError):
    """A request's body is past its limit."""


class OverloadedError(PassingError):
    """No more work is taken for now."""


def not_found(noun: str) -> NotFoundError:
    """One answer for what never was, what was erased and what is someone else's."""
    return NotFoundError(
        "not_found", f"There is no such {noun}.", "Check the id, the tenant and the actor."
    )


def expired(noun: str) -> GoneError:
    return GoneError(
        "expired",
        f"The {noun} has expired.",
        "Request or upload it again. A job's manifest can still be read.",
    )
