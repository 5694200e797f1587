"""How Argo CD works: steps, operations and sync windows."""
