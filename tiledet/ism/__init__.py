"""The Implicit Shape Model with Chamfer verification of Leibe et al."""
