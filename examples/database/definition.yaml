apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata:
  name: xdatabases.example.org
spec:
  group: example.org
  names: {kind: XDatabase, plural: xdatabases}
  claimNames: {kind: Database, plural: databases}
  connectionSecretKeys: [host, port, username, password]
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
              image: {type: string, default: "postgres:17"}
              storage:
                type: string
                default: 10Gi
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: a StatefulSet cannot change the size of its volumes
          status:
            type: object
            properties:
              host: {type: string}
              secretName: {type: string}
