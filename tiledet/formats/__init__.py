"""Frames, labels and results on disk."""
