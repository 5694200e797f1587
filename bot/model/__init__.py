"""Compact frozen records of what was read from clusters, and of the report made from them. No I/O."""
