"""The tile detector of Dibra et al., as plain torch modules."""
