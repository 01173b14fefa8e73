"""Uploads, users' tables and downloads."""
