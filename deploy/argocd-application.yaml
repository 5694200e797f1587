# stepwatch as an Argo CD Application. Replace the example.org addresses, and create the Secret `stepwatch` in
# the destination namespace yourself. Keep it out of the sets that it watches: it should not wait behind a stuck step.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: stepwatch
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.org/stepwatch.git
    targetRevision: main # Better, the tag that the image was built from.
    path: deploy/chart
    helm:
      valuesObject:
        image:
          repository: registry.example.org/stepwatch
        settings:
          slack_channel: "#rollouts"
          argocd_url: https://argocd.example.org
  destination:
    server: https://kubernetes.default.svc
    namespace: stepwatch
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions: [CreateNamespace=true]
