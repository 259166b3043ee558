"""What stands between a call and its provider: budget, limits, cache order and retries."""
