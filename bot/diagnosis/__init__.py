"""Records, what is remembered and a time in; a report out. No I/O."""
