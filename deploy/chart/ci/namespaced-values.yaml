# Roles in the listed namespaces, and nothing cluster-wide. The namespaces must exist.
image:
  repository: registry.example.org/stepwatch
settings:
  slack_channel: "#rollouts"
watch:
  argocdNamespaces: [argocd]
  namespaces: [sites-tenant-a, sites-tenant-b]
