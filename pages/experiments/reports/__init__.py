"""Metrics and sentences that describe results."""
