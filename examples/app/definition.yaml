apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata:
  name: xapps.example.org
spec:
  group: example.org
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  references:
  - name: database
    kind: Database
    refField: spec.databaseRef
    selectorField: spec.databaseSelector
    fromFieldPath: status.host
    toFieldPath: spec.databaseHost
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
            required: [image]
            x-kubernetes-validations:
            - rule: has(self.databaseRef) || has(self.databaseSelector)
              message: databaseRef or databaseSelector is required
            properties:
              image: {type: string}
              minReplicas: {type: integer, minimum: 1, default: 2}
              maxReplicas: {type: integer, minimum: 1, default: 10}
              databaseRef:
                type: object
                required: [name]
                properties:
                  name: {type: string}
              databaseSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties: {type: string}
              databaseHost:
                type: string
                description: Filled in on the member, from the database.
          status:
            type: object
            properties:
              replicas: {type: integer}
