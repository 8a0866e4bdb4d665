"""The errors that users see."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message is one line: the file, then the cause."""


class CameraMoved(InputError):
    """The picture is not the view that the model was trained for."""


class Unreadable(InputError):
    """The picture is too dark, too noisy or too washed out for the model to judge."""
