{{- /* For metrics only. Slack's requests arrive over a connection that the bot opens. */ -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "stepwatch.metadata" . | nindent 2 }}
spec:
  # A replica that is not ready has the metrics that say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "stepwatch.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
