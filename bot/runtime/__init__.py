"""The running service: its loop, schedule and probes."""
