"""Seats that the host plays: a call is parked in the journal until a worker hands in its reply."""
