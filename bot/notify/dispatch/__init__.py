"""Decides which message shows an incident, what goes in its thread, and who is mentioned."""
