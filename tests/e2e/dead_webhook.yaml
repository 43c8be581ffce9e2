# An ingress controller's webhook whose Service is gone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: ingresses}
webhooks:
  - name: ingresses.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: bad-routes, name: absent}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: bad-routes}}
    rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [UPDATE]}]
