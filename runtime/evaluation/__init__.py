"""Measuring a protocol against one call and a vote, on questions with known answers."""
