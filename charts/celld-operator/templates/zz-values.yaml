{{- /* Helm renders the templates from the last name to the first, so this message comes before any that it explains. */}}
{{- if not (and .Values.webhook .Values.crds .Values.router .Values.healthPort) }}
{{- fail "this chart's defaults are missing; in place of --reuse-values, use --reset-then-reuse-values" }}
{{- end }}
{{- if eq .Values.image.repository "ghcr.io/ewhauser/celld-operator" }}
{{- fail "image.repository names the Go operator, which cannot run with this chart; set it to where you pushed this one's image" }}
{{- end }}
{{- if and .Values.onlyFleetNamespaces (or .Values.allNamespaces (not .Values.fleetNamespaces)) }}
{{- fail "onlyFleetNamespaces is set; name this release's namespaces in fleetNamespaces, and leave allNamespaces off" }}
{{- end }}
{{- range $namespace := ternary .Values.router.namespaces list (.Values.onlyFleetNamespaces | default false) }}
{{- if not (has $namespace $.Values.fleetNamespaces) }}
{{- fail (printf "this release does not serve %s; take it out of router.namespaces, or add it to fleetNamespaces" $namespace) }}
{{- end }}
{{- end }}
{{- $ports := list (int .Values.healthPort) }}
{{- range list .Values.webhook .Values.metrics }}
{{- if .enabled }}
{{- if has (int .port) $ports }}
{{- fail (printf "two of healthPort, webhook.port and metrics.port are %v; change one" .port) }}
{{- end }}
{{- $ports = append $ports (int .port) }}
{{- end }}
{{- end }}
