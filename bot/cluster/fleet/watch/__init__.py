"""Lists and watches the objects that diagnosis always needs."""
