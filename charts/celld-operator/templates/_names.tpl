{{/* The Go operator's chart has the same names and labels, so that this one can take its objects over. */}}
{{- define "celld.name" -}}
{{- printf "%s-celld-operator" .Release.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* A Service's name has at most 63 characters. */}}
{{- define "celld.webhook" -}}
{{- include "celld.name" . | trunc 55 | trimSuffix "-" -}}-webhook
{{- end -}}

{{- define "celld.webhookSecret" -}}
{{- if eq .Values.webhook.certMode "secret" -}}
{{- required "webhook.certMode is secret; set webhook.secretName to the Secret with the certificate" .Values.webhook.secretName -}}
{{- else -}}
{{- include "celld.webhook" . }}{{ if eq .Values.webhook.certMode "cert-manager" }}-tls{{ end -}}
{{- end -}}
{{- end -}}

{{- define "celld.selector" -}}
app.kubernetes.io/name: celld-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "celld.labels" -}}
{{ include "celld.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "celld.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "celld.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{/* The operator's configuration, with the values that add to it. */}}
{{- define "celld.configuration" -}}
{{- $config := deepCopy (.Values.policies | default dict) -}}
{{- with .Values.registries -}}
{{- $_ := set $config "registries" (merge (deepCopy ($config.registries | default dict)) .) -}}
{{- end -}}
{{- with .Values.pluginPullSecrets -}}
{{- $_ := set $config "pullSecrets" (concat ($config.pullSecrets | default list) . | uniq) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{- define "celld.image" -}}
{{- $image := required "set image.repository to where you pushed the operator's image; docs/install.md shows how" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{- printf "%s@%s" $image .Values.image.digest | quote -}}
{{- else -}}
{{- printf "%s:%s" $image (.Values.image.tag | default .Chart.AppVersion) | quote -}}
{{- end -}}
{{- end -}}

{{/* The namespaces that get a router, separated by commas. */}}
{{- define "celld.routed" -}}
{{- if .Values.router.enabled -}}
{{- .Values.router.namespaces | default .Values.fleetNamespaces | join "," | required "router.enabled is set; name the pools' namespaces in router.namespaces" -}}
{{- end -}}
{{- end -}}

{{/* Takes the root and the path. There is no caBundle here, so applying this again keeps the one in the cluster. */}}
{{- define "celld.webhookCall" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
timeoutSeconds: 10
{{- if $root.Values.onlyFleetNamespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $root.Values.fleetNamespaces }}}
{{- end }}
clientConfig:
  service:
    name: {{ include "celld.webhook" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    port: {{ $root.Values.webhook.port }}
    path: {{ last . }}
{{- end -}}
