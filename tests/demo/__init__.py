"""`make demo`: one failed hook from alert to resolution, through the real bot."""
