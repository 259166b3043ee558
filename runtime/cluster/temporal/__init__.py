"""Scheduling debates on workers, through Temporal."""
