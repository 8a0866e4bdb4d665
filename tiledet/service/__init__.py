"""A site of cameras: its file, its store, and the ways in which its state is served."""
