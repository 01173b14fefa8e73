"""Reusable controls and displays."""
