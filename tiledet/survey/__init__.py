"""A scene from footage: the empty view, and a camera from walkers."""
