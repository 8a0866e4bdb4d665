"""Annotated frames, floor maps and plots."""
