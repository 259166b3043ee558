"""Runs, journals and rate limits in PostgreSQL."""
