{{- /* Not `env`, where the kubelet would expand $(...) and $$ inside a redaction pattern. */ -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "stepwatch.metadata" . | nindent 2 }}
data:
  {{- include "stepwatch.environment" . | trim | nindent 2 }}
