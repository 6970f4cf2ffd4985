apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata: {name: full}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
  values: {tier: standard}
  overrides:
  - {clusterSelector: {matchLabels: {region: eu}}, values: {tier: gold}}
  inputs: [{name: registry, secretRef: {name: registry}}]
  generated: [{name: password, length: 14}]
  resources:
  - name: service
    template:
      apiVersion: v1
      kind: Service
      metadata: {name: "${claim.name}", labels: {tier: "${values.tier}"}}
      spec: {ports: "${spec.ports}"}
  - name: secret
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: "${resources.service.metadata.name}.${resources.service.metadata.namespace}"}
      stringData: {password: "${generated.password}", token: "${inputs.registry.token}"}
  - name: address
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: address}
      data: {ip: "${resources.service.spec.clusterIP}"}
  - name: record
    base: {apiVersion: dns.example.org/v1, kind: Record}
    patches:
    - {fromFieldPath: status.address, toFieldPath: spec.target, policy: {fromFieldPath: Required}}
  status:
    address: ${resources.service.spec.clusterIP}
---
apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata: {name: lean, labels: {style: lean}}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
  resources:
  - name: settings
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${claim.name}"}
      data: {image: "${spec.image}", size: "${spec.size}", host: "${spec.?dbHost}", port: "${references.?db.status.port}"}
