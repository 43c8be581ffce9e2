{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "definitions/*.json" }}
{{- $crd := $.Files.Get $path | fromJson }}
{{- include "celld.checkExistingCrd" (list $ $crd) }}
{{- $_ := set $crd.metadata "labels" (include "celld.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
