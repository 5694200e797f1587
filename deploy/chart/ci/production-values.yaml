# Two replicas on Redis, tenants in other clusters too, routes to teams, and paging through Prometheus.
image:
  repository: registry.example.org/stepwatch
replicas: 2
redis:
  enabled: true
  url: rediss://redis.stepwatch.svc:6379/0 # The Secret holds STEPWATCH_REDIS_PASSWORD.
kubeconfig:
  existingSecret: stepwatch-clusters
rbac:
  readGroups: [cert-manager.io, external-secrets.io]
watch:
  argocdNamespaces: [argocd]
settings:
  slack_channel: "#rollouts"
  argocd_url: https://argocd.example.org
  redis_ca_file: /etc/stepwatch/redis/ca.crt
  stall_after: 15m
  digest_schedule: 0 9 * * 1-5
  time_zone: Europe/Berlin
  owner: S0123ABCD
  routes:
    - sets: [shop-*]
      channel: "#shop-oncall"
      owner: S0456EFGH
  channel_rules:
    - channel: "#support"
      versions_only: true
  redact_patterns: ['\bLIC-\d{4,8}\b']
extraVolumes:
  - name: redis-ca
    configMap:
      name: redis-ca
extraVolumeMounts:
  - name: redis-ca
    mountPath: /etc/stepwatch/redis
    readOnly: true
serviceMonitor:
  enabled: true
  labels:
    release: prometheus
prometheusRule:
  enabled: true
  labels:
    release: prometheus
