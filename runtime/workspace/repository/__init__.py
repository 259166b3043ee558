"""A debate kept with the code: its exported files, their commits, and the accepted decision.

All of it blocks, and none of it happens during a debate or a replay.
"""
