apiVersion: hubsync.dev/v1alpha1
kind: ClusterTemplate
metadata:
  name: log-shipper
spec:
  placement:
    clusterSelector: {}
  values:
    endpoint: https://logs.example.org
    retentionDays: 90
  overrides:
  - clusterSelector:
      matchLabels: {region: eu}
    values:
      endpoint: https://logs.eu.example.org
      retentionDays: 30
  resources:
  - name: install
    manifestsFrom:
      configMapRef: {name: log-shipper}
      key: install.yaml
  - name: route
    dependsOn: [install]
    template:
      apiVersion: logs.example.org/v1
      kind: LogRoute
      metadata:
        name: default
      spec:
        endpoint: ${values.endpoint}
        retentionDays: ${values.retentionDays}
        source: ${cluster.name}
