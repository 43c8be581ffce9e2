# The rights that `celld-operator deploy` and `check` need in a fleet's namespace. Whoever can create a Job there can use
# any ServiceAccount and Secret of the namespace, and so can reach the fleets' buckets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: celld-deployer
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets]
    verbs: [get]
  # A patch wakes a sleeping preview.
  - apiGroups: [celld.eric.dev]
    resources: [celldpreviews]
    verbs: [get, patch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [list]
