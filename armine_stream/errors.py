"""The failures that a user can act on. Anything else that is raised is a bug."""


class ArmineError(Exception):
    """A failure whose message names the cause and the remedy."""


class UsageError(ArmineError, ValueError):
    """Options that are malformed or contradict each other."""


class InputError(ArmineError):
    """Input that is missing, broken or ambiguous."""


class ResourceError(ArmineError):
    """A job that does not fit the memory, the disk or the cluster it was given."""


class TooManyResults(ResourceError):
    """A job that would return more rows than `max_results`."""
