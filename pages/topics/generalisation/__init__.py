"""Generalisation: whether a network works on points that it has not seen."""
