"""Assesses one Application: what it has deployed, which rules apply, and how long it has made no progress."""
