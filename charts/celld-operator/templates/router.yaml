{{- $router := .Values.router }}
{{- range $namespace := include "celld.routed" . | splitList "," | compact }}
{{- if not $router.sourceNamespaces }}
{{- fail "router.enabled is set; name the namespace of your gateway or ingress controller in router.sourceNamespaces, or the router refuses it. If your load balancer is not a Pod, name the namespace of the previews" }}
{{- end }}
{{- $selector := dict "app.kubernetes.io/name" "celld-router" "app.kubernetes.io/instance" $.Release.Name }}
{{- $labels := merge (dict "app.kubernetes.io/managed-by" $.Release.Service) $selector ($.Values.commonLabels | default dict) }}
{{- $metadata := dict "name" "celld-router" "namespace" $namespace "labels" $labels | toJson }}
{{- $account := dict "kind" "ServiceAccount" "name" "celld-router" "namespace" $namespace | toJson }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
# The router renews this Lease, and creates it if it is missing. While it is stale, no preview falls asleep.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $metadata }}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets, celldpreviews]
    verbs: [list, watch]
  - apiGroups: [celld.eric.dev]
    resources: [celldpreviews/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [celld-router]
    verbs: [create, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: celld-router}
subjects: [{{ $account }}]
{{- $reader := dict "name" "celld-router-lease" "namespace" $namespace "labels" $labels | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $reader }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [celld-router]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $reader }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: celld-router-lease}
{{ include "celld.subjects" $ }}
{{- range $source := without $router.sourceNamespaces $namespace }}
{{- $callers := dict "name" (printf "celld-router-callers-%s" $namespace) "namespace" $source "labels" $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $callers }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $callers }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $callers.name }}}
subjects: [{{ $account }}]
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{ $metadata }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - {name: http-edge, port: 8080}
    - {name: http-internal, port: 8090}
    - {name: http-metrics, port: 9090}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ $metadata }}
spec:
  replicas: {{ $router.replicaCount }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      # Behind a mesh's proxy it would not see its callers' addresses.
      labels: {{ merge (dict "sidecar.istio.io/inject" "false") $labels | toJson }}
    spec:
      serviceAccountName: celld-router
      # It sees the requests that it holds to their end.
      {{- $start := toDate "2006-01-02" "2000-01-01" }}
      terminationGracePeriodSeconds: {{ sub (dateModify $router.wakeTimeout $start | unixEpoch) (unixEpoch $start) | add 30 }}
      securityContext: {{ $.Values.podSecurityContext | default dict | toJson }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: router
          image: {{ include "celld.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - router
            - --namespace={{ $namespace }}
            {{- with $router.sourceNamespaces }}
            - --source-namespaces={{ join "," . }}
            {{- end }}
            - --wake-timeout={{ $router.wakeTimeout }}
            - --max-held-requests={{ int $router.maxHeldRequests }}
            - --log-level={{ $.Values.logLevel }}
          ports:
            - {name: edge, containerPort: 8080}
            - {name: internal, containerPort: 8090}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          # Proxies go on sending to a Pod for a moment after it is told to stop.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
          resources: {{ toJson $router.resources }}
          securityContext: {{ $.Values.securityContext | default dict | toJson }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $router $key | default (get $.Values $key) }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with $router.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with $router.topologySpreadConstraints }}
      topologySpreadConstraints: {{ include "celld.spread" (list . $selector) }}
      {{- end }}
{{- if gt (int $router.replicaCount) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ $metadata }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
{{- end }}
