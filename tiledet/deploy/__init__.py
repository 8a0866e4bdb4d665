"""The model file, and the ways to run it: loaded, compiled or exported."""
