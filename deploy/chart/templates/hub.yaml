{{- if eq .Values.component "hub" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: hubsync-hub
  namespace: hubsync-system
  labels: {{ template "hubsync.labels" . }}
  annotations: {helm.sh/resource-policy: keep}
data:
  name: {{ toJson .Values.hub.name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubsync:hub
  labels: {{ template "hubsync.labels" . }}
rules:
- apiGroups: [hubsync.dev]
  resources: [claimdefinitions, clustertemplates, compositionrevisions, compositions, deliveries, memberclusters, rollouts]
  verbs: [get, list, watch, patch]
- apiGroups: [hubsync.dev]
  resources: [claimdefinitions/status, clustertemplates/status, compositions/status, memberclusters/status]
  verbs: [patch]
- apiGroups: [hubsync.dev]
  resources: [compositionrevisions, deliveries, rollouts]
  verbs: [create, delete]
# Where the API server checks owner references, making one that blocks deletion takes this right.
- apiGroups: [hubsync.dev]
  resources: [claimdefinitions/finalizers, clustertemplates/finalizers, compositions/finalizers]
  verbs: [update]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch, create, patch, delete]
# Once it has rewritten every claim in a new version, the hub takes the former one out of storedVersions.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions/status]
  verbs: [patch]
# The hub makes three roles for each claim kind. They grant rights that it does not hold before.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  verbs: [get, list, watch, create, patch, delete, escalate]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps, namespaces]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- if or .Values.hub.discoverClusterAPI .Values.hub.discoverClusterProfiles }}
- apiGroups: [hubsync.dev]
  resources: [memberclusters]
  verbs: [create]
{{- end }}
{{- if .Values.hub.discoverClusterAPI }}
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
{{- end }}
{{- if .Values.hub.discoverClusterProfiles }}
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  verbs: [get, list, watch]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hubsync:hub:claims
  labels: {{ template "hubsync.labels" . }}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {hubsync.dev/aggregate-to-hub: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hubsync-hub-claims
  labels: {{ template "hubsync.labels" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "hubsync:hub:claims"}
subjects:
- {kind: ServiceAccount, name: hubsync-hub, namespace: hubsync-system}
---
apiVersion: v1
kind: Service
metadata:
  name: hubsync-hub
  namespace: hubsync-system
  labels: {{ template "hubsync.labels" . }}
spec:
  selector: {{ template "hubsync.labels" . }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hubsync-hub
  namespace: hubsync-system
  labels: {{ template "hubsync.labels" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ template "hubsync.labels" . }}
{{- end }}
