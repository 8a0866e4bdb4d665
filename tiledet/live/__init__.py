"""Everything that remembers earlier frames."""
