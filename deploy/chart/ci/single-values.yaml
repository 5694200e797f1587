# The least that works: one replica on a volume, which may read the whole cluster.
image:
  repository: registry.example.org/stepwatch
settings:
  slack_channel: "#rollouts"
