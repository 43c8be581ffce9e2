# Keeps the operator from writing the status of fleets in one namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: silent-fleets}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: preview-slow}}
    resourceRules: [{apiGroups: [celld.eric.dev], apiVersions: [v1alpha1], resources: [celldfleets/status], operations: [UPDATE]}]
  validations: [{expression: "request.userInfo.username == 'admin'", message: silenced}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: silent-fleets}
spec: {policyName: silent-fleets, validationActions: [Deny]}
