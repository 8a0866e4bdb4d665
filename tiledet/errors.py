"""The error that users see."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is one line: the file, then the cause."""
