apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata:
  name: tenant
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XTenant}
  inputs:
  - name: registry
    secretRef: {name: registry-credentials}
  values:
    quotas:
      small: {requests.cpu: "4", requests.memory: 8Gi}
      large: {requests.cpu: "32", requests.memory: 64Gi}
  resources:
  # The Namespace stays when the claim is deleted. To delete it too, add managementPolicies: ["*"].
  - name: home
    template:
      apiVersion: v1
      kind: Namespace
      metadata:
        name: team-${claim.name}
        labels:
          pod-security.kubernetes.io/enforce: baseline
  - name: quota
    template:
      apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: compute
        namespace: team-${claim.name}
      spec:
        hard: ${values.quotas[spec.size]}
  - name: bindings
    forEach: spec.?users
    template:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata:
        # A binding's role cannot change, so the role is part of its name.
        name: ${item.role}:${item.name}
        namespace: team-${claim.name}
      roleRef:
        apiGroup: rbac.authorization.k8s.io
        kind: ClusterRole
        name: ${item.role}
      subjects:
      - apiGroup: rbac.authorization.k8s.io
        kind: User
        name: ${item.name}
  - name: pullSecret
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: registry
        namespace: team-${claim.name}
      type: kubernetes.io/dockerconfigjson
      stringData: ${inputs.registry}
  status:
    namespace: ${resources.home.metadata.name}
