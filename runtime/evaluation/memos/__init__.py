"""Open questions: a protocol's memo against that of one call, before a blind judge."""
