"""Runs and protocols as text for a terminal."""
