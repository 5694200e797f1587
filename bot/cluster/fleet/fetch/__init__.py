"""Fetches what diagnosis asks for: logs, events, and what Argo CD and pods say."""
