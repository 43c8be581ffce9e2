# The operator's identity, and all that it may do outside the fleets' namespaces.
apiVersion: v1
kind: Namespace
metadata:
  name: celld-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: celld-operator
  namespace: celld-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: celld-operator
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets]
    verbs: [get, list, watch, patch]
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets/status]
    verbs: [patch]
  # No delete: a reservation is permanent.
  - apiGroups: [celld.eric.dev]
    resources: [celldstoragereservations]
    verbs: [get, list, watch, create, update]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # Optional. Lets a fleet go when its namespace is being deleted and has already lost the operator's Role.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: celld-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: celld-operator
subjects:
  - kind: ServiceAccount
    name: celld-operator
    namespace: celld-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: celld-operator-plugins
  namespace: celld-system
rules:
  # The configuration, plugins in ConfigMaps, and the record of the configuration in force.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [celld-operator-in-force]
    verbs: [update]
  # Pull Secrets.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: celld-operator-plugins
  namespace: celld-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: celld-operator-plugins
subjects:
  - kind: ServiceAccount
    name: celld-operator
    namespace: celld-system
