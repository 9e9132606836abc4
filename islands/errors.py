"""The errors that users are meant to read."""


class InputError(ValueError):
    """A config, file or problem that cannot be used. The message names the cause."""


class RunError(RuntimeError):
    """A run that could not go on. What it had saved is still readable."""


class FitnessError(RunError):
    """The user's own function failed. The message holds its traceback and the genome."""
