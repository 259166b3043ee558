"""Functions on plain text and parsed data, which know nothing of debates."""
