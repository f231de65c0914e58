"""Random changes to training crops."""
