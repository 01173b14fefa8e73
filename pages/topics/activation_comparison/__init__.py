"""Activation comparison: the same task for several networks, each from many seeds."""
