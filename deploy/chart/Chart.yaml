apiVersion: v2
name: stepwatch
description: A Slack bot that says which Argo CD RollingSync step is stuck, why, and what each tenant serves.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [argocd, applicationset, rollingsync, slack]
