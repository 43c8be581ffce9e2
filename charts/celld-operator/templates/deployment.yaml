{{- $name := include "celld.name" . }}
{{- /* Templates can read a duration only by adding it to a date. */}}
{{- $start := toDate "2006-01-02" "2000-01-01" }}
{{- if lt (sub (dateModify .Values.memberReplacementDelay $start | unixEpoch) (unixEpoch $start)) 60 }}
{{- fail "an ordinary restart could take as long as memberReplacementDelay; use at least 1m" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  minReadySeconds: 5
  {{- if .Values.hostNetwork }}
  # An old Pod stops first, because it holds the host's ports.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "celld.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $own := dict "app.kubernetes.io/managed-by" .Release.Service | merge (include "celld.selector" . | fromYaml) }}
        {{- merge $own (.Values.podLabels | default dict) (.Values.commonLabels | default dict) | toYaml | nindent 8 }}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- if .Values.webhook.enabled }}
      {{- /* The API server is outside the mesh, so an Istio sidecar under strict mTLS would refuse its calls. */}}
      {{- $key := "traffic.sidecar.istio.io/excludeInboundPorts" }}
      {{- $ports := append (get $annotations $key | nospace | splitList ",") (.Values.webhook.port | int | toString) }}
      {{- $_ := set $annotations $key ($ports | compact | uniq | join ",") }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "celld.serviceAccount" . | quote }}
      {{- if not .Values.serviceAccount.create }}
      # An existing ServiceAccount may have turned this off.
      automountServiceAccountToken: true
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      securityContext: {{ .Values.podSecurityContext | default dict | toJson }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "celld.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --operator-namespace={{ .Release.Namespace }}
            - --operator-service-account={{ include "celld.serviceAccount" . }}
            - --network-policy-enforced={{ .Values.networkPolicyEnforced }}
            - --member-replacement-delay={{ .Values.memberReplacementDelay }}
            {{- if .Values.metrics.enabled }}
            - --metrics-bind-address=:{{ .Values.metrics.port }}
            {{- end }}
            - --automatic-scale-in={{ .Values.automaticScaleIn }}
            - --ip-family={{ .Values.ipFamily | default "$(POD_IP)" }}
            {{- if .Values.publicPodAddresses }}
            - --public-pod-addresses
            {{- end }}
            {{- if .Values.allNamespaces }}
            - --all-namespaces
            {{- end }}
            {{- if .Values.onlyFleetNamespaces }}
            - --only-namespaces={{ join "," .Values.fleetNamespaces }}
            {{- end }}
            {{- with include "celld.routed" . }}
            - --router-namespaces={{ . }}
            - --router-wake-timeout={{ $.Values.router.wakeTimeout }}
            {{- end }}
            {{- if .Values.logDecisions }}
            - --records-log
            {{- end }}
            - --config-map={{ $name }}-policies
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.webhook.enabled }}
            - --webhook-bind-address=:{{ .Values.webhook.port }}
            - --webhook-cert-mode={{ .Values.webhook.certMode }}
            - --webhook-name={{ include "celld.webhook" . }}
            - --webhook-secret={{ include "celld.webhookSecret" . }}
            {{- end }}
            - --health-probe-bind-address=:{{ .Values.healthPort }}
            {{- range .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          env:
            # Lets a restarted container go on with its Lease.
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            # Tells whether the cluster's Pods have IPv6 first.
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Without a limit, this is the node's allocatable memory.
            - name: CELLD_OPERATOR_MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {containerName: operator, resource: limits.memory, divisor: "1"}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: health, containerPort: {{ .Values.healthPort }}}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            {{- end }}
            {{- if .Values.webhook.enabled }}
            - {name: webhook, containerPort: {{ .Values.webhook.port }}}
            {{- end }}
          # The first seconds go to loading plugins. Reviews are better sent to another replica meanwhile.
          readinessProbe:
            initialDelaySeconds: 5
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          {{- if .Values.webhook.enabled }}
          # The API server goes on calling a Pod for a moment after it is told to stop.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{ .Values.securityContext | default dict | toJson }}
          volumeMounts:
            - {name: plugin-cache, mountPath: /tmp}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: plugin-cache
          emptyDir: {}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{ include "celld.spread" (list . (include "celld.selector" $ | fromYaml)) }}
      {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "celld.selector" . | nindent 20 }}
        {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
