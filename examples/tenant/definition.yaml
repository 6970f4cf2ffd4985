apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata:
  name: xtenants.example.org
spec:
  group: example.org
  names: {kind: XTenant, plural: xtenants}
  claimNames: {kind: Tenant, plural: tenants}
  defaultPlacement:
    clusterSelector: {}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: string, enum: [small, large], default: small}
              users:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    role: {type: string, enum: [view, edit, admin], default: view}
          status:
            type: object
            properties:
              namespace: {type: string}
