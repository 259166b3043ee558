"""Tools for working on Moot. They are not installed: run them from a clone, with `python -m`."""
