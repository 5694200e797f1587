"""Reports turned into documents that any destination can draw."""
