{{- $monitoring := .Values.monitoring | default dict }}
{{- $own := include "hubsync.labels" . | fromYaml }}
{{- $labels := merge (dict) $own ($monitoring.labels | default dict) }}
{{- $hub := eq .Values.component "hub" }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: hubsync-{{ .Values.component }}
  namespace: hubsync-system
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{ toJson $own }}
  podMetricsEndpoints:
  - port: metrics
{{- end }}
{{- if and $hub $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hubsync
  namespace: hubsync-system
  labels: {{ toJson $labels }}
spec: {{ .Files.Get "monitoring/rules.yaml" | fromYaml | toJson }}
{{- end }}
{{- if and $hub $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hubsync-dashboard
  namespace: hubsync-system
  labels: {{ merge (dict) $labels (dict "grafana_dashboard" "1") | toJson }}
data:
  hubsync.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
