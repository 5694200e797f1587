{{- if .Values.prometheusRule.enabled }}
{{- $rule := .Values.prometheusRule }}
{{- /* The labels that a ServiceMonitor gives to what it scrapes. */}}
{{- $own := printf "namespace=%q,job=%q" .Release.Namespace (include "stepwatch.name" .) }}
{{- $command := printf "/%s" (.Values.settings.slack_command | default "rollout" | trimPrefix "/") -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "stepwatch.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (include "stepwatch.labels" . | fromYaml) $rule.labels) | nindent 4 }}
spec:
  groups:
    - name: stepwatch
      rules:
        # No label names the replica, the step or the cause, so one incident stays one page.
        - alert: StepwatchIncidentUnattended
          expr: |
            max by (namespace, job, kind, set_namespace, set) (
              time() - stepwatch_incident_opened_timestamp_seconds{ {{- $own -}} } >= {{ mul $rule.pageAfterMinutes 60 }}
            )
            unless on (kind, set_namespace, set) (
              stepwatch_incident_acked{ {{- $own -}} } == 1
              or stepwatch_incident_muted{ {{- $own -}} } == 1
              or stepwatch_incident_mending{ {{- $own -}} } == 1
            )
          for: 1m
          labels: {{ toJson $rule.pageLabels }}
          annotations:
            summary: {{ `"{{ $labels.set }} has an incident that nobody has taken, open for {{ $value | humanizeDuration }}"` }}
            description: Ask {{ $command }} why {{ `{{ $labels.set }}` }} in Slack. An ack, a snooze or a mute there ends this page.
        - alert: StepwatchHasNoLeader
          expr: absent(stepwatch_leader{ {{- $own -}} }) or max by (namespace, job) (stepwatch_leader{ {{- $own -}} }) == 0
          for: 5m
          labels: {{ toJson $rule.pageLabels }}
          annotations:
            summary: No stepwatch replica is posting, so a stuck rollout would go untold
            description: Look at the pods and their logs, and run stepwatch doctor.
        - alert: StepwatchCannotDeliver
          expr: |
            max by (namespace, job) (
              stepwatch_outbox_age_seconds{ {{- $own -}} } and stepwatch_leader{ {{- $own -}} } == 1
            ) > 300
          for: 1m
          labels: {{ toJson $rule.pageLabels }}
          annotations:
            summary: {{ `"A message of stepwatch has not reached Slack for {{ $value | humanizeDuration }}"` }}
            description: The log's not_delivered lines give Slack's reason. Messages are kept, and sent when it is mended.
        - alert: StepwatchBlind
          expr: max by (namespace, job, cluster) (stepwatch_blind_spots{ {{- $own -}} ,coverage=~"stale|unlisted"}) > 0
          for: 10m
          labels: {{ toJson $rule.warningLabels }}
          annotations:
            summary: {{ `"stepwatch gets no fresh data from cluster {{ $labels.cluster }}"` }}
            description: A failure there may be missed. stepwatch doctor tests the connection and the credentials.
        - alert: StepwatchNotReady
          expr: stepwatch_ready{ {{- $own -}} } == 0
          for: 10m
          labels: {{ toJson $rule.warningLabels }}
          annotations:
            summary: A stepwatch replica cannot reach the hub cluster, Slack or its store
            description: Its /readyz says which.
{{- end }}
