"""Advice on a failed run: rules propose fixes, and each is verified by training it."""
