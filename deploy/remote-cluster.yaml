# Apply this to each cluster that holds tenants, other than the one that stepwatch runs in. docs/clusters.md shows how
# to put the token into a kubeconfig. With a cloud identity, keep only the ClusterRole and bind it to that identity.
apiVersion: v1
kind: Namespace
metadata:
  name: stepwatch
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stepwatch-remote
  namespace: stepwatch
---
# Kubernetes fills in a token that lasts until this Secret is deleted.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: stepwatch-remote
  namespace: stepwatch
  annotations:
    kubernetes.io/service-account.name: stepwatch-remote
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stepwatch-remote
rules:
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, pods/log] # Add pods/proxy for the annotation stepwatch.io/probe.
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts, analysisruns]
    verbs: [list, watch]
  # The rest is fetched only when it may hold up a rollout.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, namespaces]
    verbs: [get]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [experiments]
    verbs: [get]
  # List the API groups of your custom resources, as in the chart's rbac.readGroups. Never list "" or "*" here,
  # because either would grant Secrets.
  # - apiGroups: [cert-manager.io, external-secrets.io]
  #   resources: ["*"]
  #   verbs: [get, list]
---
# To grant only the namespaces of watch.namespaces, leave this out, and for each of them run:
#   kubectl -n NAMESPACE create rolebinding stepwatch-remote --clusterrole stepwatch-remote \
#     --serviceaccount stepwatch:stepwatch-remote
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stepwatch-remote
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stepwatch-remote
subjects:
  - kind: ServiceAccount
    name: stepwatch-remote
    namespace: stepwatch
