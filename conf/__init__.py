"""Recipe settings and built-in scenes, read by Hydra."""
