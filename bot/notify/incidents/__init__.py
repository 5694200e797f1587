"""Opens, updates and closes incidents."""
