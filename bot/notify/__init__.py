"""Decides what is said and when. It does no I/O and takes the time as an argument."""
