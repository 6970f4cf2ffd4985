{{- if ne .Release.Namespace "hubsync-system" }}
{{- fail "hubsync runs in the namespace hubsync-system; pass --namespace hubsync-system --create-namespace" }}
{{- end }}
{{- if eq .Values.component "hub" }}
{{- /* As templates, the CRDs are upgraded with the release. Deleting them would delete every object in them. */}}
{{- range $path, $_ := .Files.Glob "_crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
