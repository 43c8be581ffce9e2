# Installs the chart from your copy of this repository. Change the two addresses, and the namespaces.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: celld
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/celld-operator.git
    targetRevision: main
    path: charts/celld-operator
    helm:
      releaseName: celld
      valuesObject:
        image: {repository: registry.example.com/celld-operator}
        networkPolicyEnforced: true
        fleetNamespaces: [fleets]
  destination:
    server: https://kubernetes.default.svc
    namespace: celld-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true, RespectIgnoreDifferences=true]
  # The operator writes these.
  ignoreDifferences:
    - group: admissionregistration.k8s.io
      kind: ValidatingWebhookConfiguration
      jqPathExpressions: [".webhooks[]?.clientConfig.caBundle"]
    - kind: Secret
      name: celld-celld-operator-webhook
      jsonPointers: [/data]
