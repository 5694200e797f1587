"""How Kubernetes works: owners, images, and which pods serve."""
