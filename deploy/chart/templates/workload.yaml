{{- $hub := eq .Values.component "hub" }}
{{- $own := index .Values .Values.component }}
{{- $name := printf "hubsync-%s" .Values.component }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: hubsync-system
  labels: {{ template "hubsync.labels" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: hubsync-system
  labels: {{ template "hubsync.labels" . }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ $name }}]
  verbs: [get, update, patch]
{{- if $hub }}
# The replicas share the members through Leases, whose names are not known beforehand.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [hubsync-hub]
  verbs: [create, patch]
{{- else }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [hubsync-agent]
  verbs: [get, list, watch, patch]
# The agent stands by while a hub holds its Lease for Push mode, and otherwise holds that Lease for its hub.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: hubsync-system
  labels: {{ template "hubsync.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: hubsync-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{ template "hubsync.labels" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ if $hub }}hubsync:hub{{ else }}{{ toJson $own.clusterRole }}{{ end }}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: hubsync-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: hubsync-system
  labels: {{ template "hubsync.labels" . }}
spec:
  replicas: {{ toJson $own.replicas }}
  selector:
    matchLabels: {{ template "hubsync.labels" . }}
  template:
    metadata:
      labels: {{ template "hubsync.labels" . }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # Service links would set HUBSYNC_* variables, which are read as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{ template "hubsync.labels" . }}
      containers:
      - name: {{ .Values.component }}
        image: {{ toJson .Values.image }}
        imagePullPolicy: {{ toJson .Values.imagePullPolicy }}
        args:
        - {{ .Values.component }}
        {{- if $hub }}
        - {{ printf "--hub-name=%s" $own.name | toJson }}
        {{- range $own.discoverClusterAPI }}
        - {{ printf "--discover-cluster-api=%s" . | toJson }}
        {{- end }}
        {{- range $own.discoverClusterProfiles }}
        - {{ printf "--discover-cluster-profiles=%s" . | toJson }}
        {{- end }}
        {{- end }}
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        {{- range .Values.extraArgs }}
        - {{ toJson . }}
        {{- end }}
        {{- with .Values.env }}
        env: {{ toJson . }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        {{- if $hub }}
        - {name: webhook, containerPort: 9443}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{ toJson $own.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
