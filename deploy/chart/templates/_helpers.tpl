{{/*
The hubsync binary renders these templates too, all but helm.yaml and monitoring.yaml, with text/template.
They may use its built-in functions, toJson and .Values, and nothing else of Helm.
*/}}
{{- define "hubsync.labels" -}}
{app.kubernetes.io/name: hubsync, app.kubernetes.io/component: {{ .Values.component }}}
{{- end }}
