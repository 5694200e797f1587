{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "stepwatch.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # An outage of Slack or Redis makes every replica unready, and must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "stepwatch.selector" . | nindent 6 }}
{{- end }}
