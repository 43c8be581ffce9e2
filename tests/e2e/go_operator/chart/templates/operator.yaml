{{- $name := printf "%s-celld-operator" .Release.Name }}
{{- $labels := dict "app.kubernetes.io/name" "celld-operator" "app.kubernetes.io/instance" .Release.Name | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules: [{apiGroups: [celld.eric.dev], resources: [celldfleets], verbs: [get, list, watch, patch]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: {{ $name }}
      containers: [{name: operator, image: {{ .Values.image.repository }}, ports: [{name: health, containerPort: 8082}]}]
