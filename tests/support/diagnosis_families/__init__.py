"""Seeded families of runs, each built to have one fault or none."""
