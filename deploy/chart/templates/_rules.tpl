{{- define "stepwatch.rules.argocd" -}}
- apiGroups: [argoproj.io]
  resources: [applicationsets, applications, appprojects]
  verbs: [list, watch]
{{- end -}}

{{/* deploy/remote-cluster.yaml grants the same. */}}
{{- define "stepwatch.rules.tenants" -}}
- apiGroups: [""]
  resources: [pods, services]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [""]
  resources: [pods, pods/log{{ if .Values.rbac.podProxy }}, pods/proxy{{ end }}]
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
{{- /* The rest is fetched only when it may hold up a rollout. The core group holds Secrets, so it never gets a wildcard. */}}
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
{{- range .Values.rbac.readGroups }}
{{- /* The schema refuses these too, but it can be skipped. */}}
{{- if not (regexMatch "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$" (toString (. | default ""))) }}
{{- fail "rbac.readGroups takes names of API groups, such as cert-manager.io. It refuses \"\" and *, which would grant Secrets." }}
{{- end }}
- apiGroups: [{{ quote . }}]
  resources: ["*"]
  verbs: [get, list]
{{- end }}
{{- end -}}

{{/* One role and its binding in each of .namespaces, or for the whole cluster when there are none. */}}
{{- define "stepwatch.grant" -}}
{{- $root := .root -}}
{{- $what := .what -}}
{{- /* Releases of one name in two namespaces must not share a role. */ -}}
{{- $name := printf "%s.%s.%s" (include "stepwatch.name" $root) $root.Release.Namespace $what -}}
{{- range $namespace := .namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "stepwatch.labels" $root | nindent 4 }}
rules:
  {{- include (printf "stepwatch.rules.%s" $what) $root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "stepwatch.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "stepwatch.serviceAccount" $root | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
{{- end -}}
