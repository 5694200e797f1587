{{- if .Values.rbac.create }}
{{- $argocd := .Values.watch.argocdNamespaces | default (ternary (list) (list "argocd") (empty .Values.watch.namespaces)) }}
{{- include "stepwatch.grant" (dict "root" . "what" "argocd" "namespaces" $argocd) }}
{{- if .Values.rbac.localTenants }}
{{- include "stepwatch.grant" (dict "root" . "what" "tenants" "namespaces" .Values.watch.namespaces) }}
{{- end }}
{{- end }}
