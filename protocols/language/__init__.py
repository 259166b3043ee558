"""The protocol language: its keys, and how a file is loaded and validated."""
