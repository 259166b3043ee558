"""The Python API, on which every interface sits."""
