"""Fills a World from live clusters (`fleet`) or from files (`snapshot`). It only ever reads from a cluster."""
