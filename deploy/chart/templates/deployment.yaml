{{- if and (gt (int .Values.replicas) 1) (not .Values.redis.enabled) }}
{{- fail "More than one replica needs redis.enabled: without a shared store each would post every incident." }}
{{- end }}
{{- if and .Values.redis.url (not .Values.redis.enabled) }}
{{- fail "redis.url is set and redis.enabled is not. Set both, or neither." }}
{{- end }}
{{- $fromSecret := list "STEPWATCH_SLACK_BOT_TOKEN" "STEPWATCH_SLACK_APP_TOKEN" }}
{{- if and .Values.redis.enabled (not .Values.redis.url) }}
{{- $fromSecret = append $fromSecret "STEPWATCH_REDIS_URL" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "stepwatch.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # Neither strategy allows an unavailable pod, so Available means that every replica is ready.
  strategy:
    {{- if .Values.redis.enabled }}
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
    {{- else }}
    type: Recreate
    {{- end }}
  minReadySeconds: 5
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      {{- include "stepwatch.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml (merge (include "stepwatch.labels" . | fromYaml) .Values.podLabels) | nindent 8 }}
      annotations:
        {{- toYaml (merge (dict "checksum/settings" (include "stepwatch.environment" . | sha256sum)) .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "stepwatch.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      # The variables for a Service called stepwatch would look like settings.
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: stepwatch
          image: {{ include "stepwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run]
          envFrom:
            - secretRef:
                name: {{ .Values.existingSecret | quote }}
            - configMapRef:
                name: {{ include "stepwatch.name" . | quote }}
          env:
            # Named one by one, so that a missing key shows in the pod's status.
            {{- range $fromSecret }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef:
                  name: {{ $.Values.existingSecret | quote }}
                  key: {{ . }}
            {{- end }}
            {{- if not (hasKey .Values.settings "memory_limit") }}
            - name: STEPWATCH_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
            {{- end }}
            # Credential plugins keep their caches there.
            - name: HOME
              value: /tmp
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if not .Values.redis.enabled }}
            - name: state
              mountPath: /var/lib/stepwatch
            {{- end }}
            {{- if .Values.kubeconfig.existingSecret }}
            # A whole folder, because a subPath would never see the Secret change.
            - name: clusters
              mountPath: /etc/stepwatch/clusters
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 256Mi
        {{- if not .Values.redis.enabled }}
        - name: state
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "stepwatch.name" .) | quote }}
        {{- end }}
        {{- with .Values.kubeconfig.existingSecret }}
        - name: clusters
          secret:
            secretName: {{ . | quote }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "stepwatch.selector" . | nindent 20 }}
        {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- toYaml (dict $field $value) | nindent 6 }}
      {{- end }}
      {{- end }}
