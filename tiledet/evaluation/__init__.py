"""Matching detections to the truth, and the figures that follow."""
