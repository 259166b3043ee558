"""Immutable values that every layer shares. Nothing here does I/O or imports the rest of Moot."""
