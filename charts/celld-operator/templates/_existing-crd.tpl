{{/*
Takes the root and a CRD. Stops Helm before its first write if it is not safe for Helm to take over the CRD that the cluster has.
*/}}
{{- define "celld.checkExistingCrd" -}}
{{- $crd := last . -}}
{{- $remedy := "Nothing has been changed. Run `kubectl apply --server-side --force-conflicts --field-manager=helm -f crds/` with this version's folder crds/ or its release's crds.yaml, and try again" -}}
{{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name -}}

{{- /* A rollback deletes what the failed revision added, unless the object in the cluster has this annotation. */ -}}
{{- if ne (get (.metadata.annotations | default dict) "helm.sh/resource-policy") "keep" -}}
{{- fail (printf "the CRD %s is not marked to be kept, so a rollback after a failure would delete it with all of its objects. %s" $crd.metadata.name $remedy) -}}
{{- end -}}

{{- /* Helm 4 does not overwrite a field that another tool manages. It would go on, and start the new operator against the old CRD. */ -}}
{{- $isHelm4 := semverCompare ">=4.0.0-0" (first $).Capabilities.HelmVersion.Version -}}
{{- if and $isHelm4 (ne (toJson .spec.versions) (toJson $crd.spec.versions)) -}}
{{- range .metadata.managedFields -}}
{{- if and (hasKey (dig "fieldsV1" "f:spec" dict .) "f:versions") (not (contains "helm" .manager)) -}}
{{- fail (printf "%s manages the CRD %s, so Helm could stop half way. %s" .manager $crd.metadata.name $remedy) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- end -}}
{{- end -}}
