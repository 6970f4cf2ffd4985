# Stands in for the install.yaml of an upstream release, which needs no change.
apiVersion: v1
kind: Namespace
metadata:
  name: log-shipper
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: logroutes.logs.example.org
spec:
  group: logs.example.org
  names: {kind: LogRoute, plural: logroutes}
  scope: Cluster
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              endpoint: {type: string}
              retentionDays: {type: integer}
              source: {type: string}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: log-shipper
  namespace: log-shipper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: log-shipper
rules:
- apiGroups: [logs.example.org]
  resources: [logroutes]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: log-shipper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: log-shipper}
subjects:
- {kind: ServiceAccount, name: log-shipper, namespace: log-shipper}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: log-shipper
  namespace: log-shipper
spec:
  replicas: 1
  selector:
    matchLabels: {app: log-shipper}
  template:
    metadata:
      labels: {app: log-shipper}
    spec:
      serviceAccountName: log-shipper
      containers:
      - name: shipper
        image: registry.example.org/log-shipper:1.0
        command: [sh, -c, "exec log-shipper --host=${HOSTNAME}"]
