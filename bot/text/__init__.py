"""Makes text from a cluster safe to show, and finds the lines of a log that explain a failure."""
