apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: xapps.example.org}
spec:
  group: example.org
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  defaultCompositionRef: {name: full}
  references:
  - {name: db, kind: Database, refField: spec.dbRef, selectorField: spec.dbSelector, fromFieldPath: status.host, toFieldPath: spec.dbHost}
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
            properties:
              image: {type: string}
              size: {type: string, enum: [small, large], default: small}
              ports: {type: array, default: [{}], items: {type: object, properties: {port: {type: integer, default: 80}}}}
              dbRef: {type: object, properties: {name: {type: string}}}
              dbSelector: {type: object, properties: {matchLabels: {type: object, additionalProperties: {type: string}}}}
              dbHost: {type: string}
          status:
            type: object
            properties:
              address: {type: string}
