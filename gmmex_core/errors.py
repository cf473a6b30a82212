"""The two ways in which work ends early."""


class GmmexError(Exception):
    """A mistake that the user can put right, such as bad input. The message is one line that names the cause."""


class Cancelled(Exception):
    """The user asked for the work to end, and for its results to be dropped."""
