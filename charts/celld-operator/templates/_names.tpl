{{/* The Go operator's chart has the same names and labels, so that this one can take its objects over. */}}
{{- define "celld.name" -}}
{{- $usual := printf "%s-%s" .Release.Name (.Values.nameOverride | default "celld-operator") -}}
{{- .Values.fullnameOverride | default $usual | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "celld.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "celld.name" .) -}}
{{- else -}}
{{- required "serviceAccount.create is false; set serviceAccount.name to an existing ServiceAccount" .Values.serviceAccount.name -}}
{{- end -}}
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

{{/* Every fleet admits the operator to port 8081 by the first label, so no value may change it. */}}
{{- define "celld.selector" -}}
app.kubernetes.io/name: celld-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "celld.labels" -}}
{{- $own := merge (include "celld.selector" . | fromYaml) (dict "app.kubernetes.io/managed-by" .Release.Service) -}}
{{- merge $own (.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{- define "celld.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "celld.serviceAccount" . | quote }}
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
{{- $image := required "set image.repository to where you pushed the operator's image; docs/getting-started.md shows how" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{- printf "%s@%s" $image .Values.image.digest | quote -}}
{{- else -}}
{{- printf "%s:%s" $image (include "celld.tag" . | default .Chart.AppVersion) | quote -}}
{{- end -}}
{{- end -}}

{{/*
Helm reads a number in a values file as a float, which keeps 15 digits and cannot tell 1.10 from 1.1, or 2.0 from 2.
So only a whole number of two digits or more is taken from a file.
*/}}
{{- define "celld.tag" -}}
{{- $tag := .Values.image.tag -}}
{{- if not (kindIs "float64" $tag) -}}
{{- $tag | default "" -}}
{{- else if and (eq $tag (floor $tag)) (ge $tag 10.0) (lt $tag 1e15) -}}
{{- int64 $tag -}}
{{- else -}}
{{- fail (printf "YAML has read image.tag as the number %v, which may have lost digits; put the tag in quotes" $tag) -}}
{{- end -}}
{{- end -}}

{{/* Takes the constraints, and the labels that a constraint with no selector gets. */}}
{{- define "celld.spread" -}}
{{- $constraints := list -}}
{{- range first . -}}
{{- $default := ternary dict (dict "labelSelector" (dict "matchLabels" (last $))) (hasKey . "labelSelector") -}}
{{- $constraints = append $constraints (merge $default .) -}}
{{- end -}}
{{- toJson $constraints -}}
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
