apiVersion: hubsync.dev/v1alpha1
kind: ClusterTemplate
metadata: {name: baseline}
spec:
  resources:
  - name: install
    manifestsFrom: {configMapRef: {name: install}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: install}
data:
  a.yaml: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: tools}}"
  b.yaml: "{apiVersion: v1, kind: Namespace, metadata: {name: tools}}"
