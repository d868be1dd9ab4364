"""The errors that Spotter raises on bad input. Each message is one line that names the cause."""


class SpotterError(Exception):
    """Base of every error that a user can fix."""


class SourceError(SpotterError):
    """A video, image, camera or stream cannot be read."""


class ModelError(SpotterError):
    """A model file is missing, corrupt or of the wrong kind."""


class OutputError(SpotterError):
    """A result cannot be written."""


class DataError(SpotterError):
    """A saved result, labeled directory, font or index is invalid."""


class UsageError(SpotterError, ValueError):
    """An option or argument is not valid."""
