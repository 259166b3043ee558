"""The Python API, on which every front sits."""
