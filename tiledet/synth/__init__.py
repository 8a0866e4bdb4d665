"""Virtual humans, and frames composed from them."""
