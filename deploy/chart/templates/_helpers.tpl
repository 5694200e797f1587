{{/* Short enough for a Service, and with a letter first, as a Service needs. */}}
{{- define "stepwatch.name" -}}
{{- $name := ternary .Release.Name (printf "stepwatch-%s" .Release.Name) (hasPrefix "stepwatch" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "stepwatch.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "stepwatch.name" .) -}}
{{- else -}}
{{- required "serviceAccount.create is off, so serviceAccount.name must name one that exists." .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{- define "stepwatch.selector" -}}
app.kubernetes.io/name: stepwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "stepwatch.labels" -}}
{{ include "stepwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "stepwatch.metadata" -}}
name: {{ include "stepwatch.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "stepwatch.labels" . | nindent 2 }}
{{- end -}}

{{- define "stepwatch.image" -}}
{{- $repository := required "Set image.repository to where you publish the image of deploy/Dockerfile." .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{- printf "%s@%s" $repository .Values.image.digest -}}
{{- else -}}
{{- printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) -}}
{{- end -}}
{{- end -}}

{{/* Every setting that is no secret, as environment variables. */}}
{{- define "stepwatch.environment" -}}
{{- $_ := required "Set settings.slack_channel, in quotes: YAML takes #rollouts for a comment." .Values.settings.slack_channel -}}
{{- $own := dict "context" "in-cluster" "http_port" 8080 -}}
{{- $_ = set $own "namespaces" (join "," .Values.watch.namespaces) -}}
{{- $_ = set $own "argocd_namespaces" (join "," .Values.watch.argocdNamespaces) -}}
{{- if .Values.redis.enabled -}}
{{- $_ = set $own "redis_url" .Values.redis.url -}}
{{- else -}}
{{- $_ = set $own "store_path" "/var/lib/stepwatch/stepwatch.db" -}}
{{- end -}}
{{- if .Values.kubeconfig.existingSecret -}}
{{- $_ = set $own "kubeconfig" (printf "/etc/stepwatch/clusters/%s" .Values.kubeconfig.key) -}}
{{- end -}}
{{- range $name, $value := merge $own .Values.settings -}}
{{- $text := "" -}}
{{- if kindIs "bool" $value -}}
{{- /* YAML reads a bare `off` as false. */ -}}
{{- $text = ternary "true" "off" $value -}}
{{- else if kindIs "string" $value -}}
{{- $text = $value -}}
{{- else if or $value (has (kindOf $value) (list "int" "int64" "float64")) -}}
{{- $text = toRawJson $value -}}
{{- end -}}
{{- if $text }}
STEPWATCH_{{ upper $name }}: {{ $text | quote }}
{{- end -}}
{{- end -}}
{{- end -}}
