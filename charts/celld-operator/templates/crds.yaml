{{- if .Values.crds.enabled }}
{{- /* Losing a CRD loses every fleet, and with it every disk. Nothing may delete one by itself. */}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := .Files.Glob "definitions/*.json" }}
{{- $crd := $.Files.Get $path | fromJson }}
{{- $_ := set $crd.metadata "annotations" $kept }}
{{- $_ := set $crd.metadata "labels" (include "celld.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
