image:
  # Required: where you publish the image of deploy/Dockerfile.
  repository: ""
  # Blank is the chart's appVersion. A digest wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret in the release's namespace. Its keys become environment variables. It must hold STEPWATCH_SLACK_BOT_TOKEN
# and STEPWATCH_SLACK_APP_TOKEN, and may hold STEPWATCH_REDIS_URL, STEPWATCH_REDIS_PASSWORD, STEPWATCH_ARGOCD_TOKEN,
# STEPWATCH_REDIS_SENTINEL_PASSWORD, STEPWATCH_SLACK_PROXY and STEPWATCH_HEARTBEAT_URL.
existingSecret: stepwatch

# The settings of docs/reference.md, in lower case and without the prefix. Lists and objects are plain YAML.
settings:
  # Required. Quote it, or YAML takes #rollouts for a comment.
  slack_channel: ""

# These decide both what is watched and what is granted.
watch:
  # Up to 50 tenant namespaces, each of which gets a Role. Empty is a ClusterRole.
  namespaces: []
  # Where sets and Applications are. Empty is everywhere, or `argocd` once namespaces are listed.
  argocdNamespaces: []

rbac:
  create: true
  # Turn this off when every tenant is in another cluster. Only Argo CD's objects can then be read here.
  localTenants: true
  # For the annotation stepwatch.io/probe. It lets the bot send a GET to any port of any pod that it may see.
  podProxy: false
  # API groups whose objects the bot may read, such as [cert-manager.io, postgresql.cnpg.io]. It then quotes a custom
  # resource that holds up a rollout, and follows owners to their pods. "" and * are refused: they would grant Secrets.
  readGroups: []

serviceAccount:
  create: true
  # Blank is the Deployment's name.
  name: ""
  # For a cloud identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

# A kubeconfig with a context for each remote cluster. The bot reads its own cluster as its ServiceAccount.
kubeconfig:
  existingSecret: ""
  key: config

# More than one needs Redis.
replicas: 1

redis:
  # The chart installs no Redis. Off keeps the state in SQLite, on the volume below.
  enabled: false
  # Without a password. Blank takes STEPWATCH_REDIS_URL from the Secret.
  # With settings.redis_sentinel_master it lists sentinels, and with settings.redis_cluster nodes: redis://a:1,b:2.
  url: ""

persistence:
  existingClaim: ""
  # Blank is the cluster's default.
  storageClass: ""
  size: 1Gi

# Only with more than one replica: with one, it would either allow everything or block every drain.
podDisruptionBudget:
  enabled: true

# Both need the Prometheus Operator. `labels` are what your Prometheus selects them by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # An incident pages once it is this old and nobody has acked or muted it.
  pageAfterMinutes: 15
  pageLabels:
    severity: critical
  warningLabels:
    severity: warning

# No CPU limit: throttling would delay the lease's renewal and the answer that Slack wants within 3 seconds.
resources:
  requests:
    cpu: 50m
    memory: 256Mi
  limits:
    memory: 512Mi

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Empty prefers to keep the replicas on different nodes.
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
