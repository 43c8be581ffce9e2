# What a seed executor needs. Nothing here is bound: bind each role to the executor's ServiceAccount.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: celld-preview-seed-executor}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldstoragereservations]
    verbs: [get, list, watch]
  - apiGroups: [celld.eric.dev]
    resources: [celldstoragereservations/status]
    verbs: [get, patch]
---
# Apply it in each namespace that has previews.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: celld-preview-seed-target}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldpreviews, celldfleets]
    verbs: [get]
---
# Apply it in the namespace of each source, with that fleet's name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: celld-preview-seed-source}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets]
    resourceNames: [production]
    verbs: [get]
