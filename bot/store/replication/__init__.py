"""Lets replicas share a store: the lease, and the copy of the state that each holds in memory."""
