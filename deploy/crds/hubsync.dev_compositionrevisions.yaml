---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: compositionrevisions.hubsync.dev
spec:
  group: hubsync.dev
  names:
    categories:
    - hubsync
    kind: CompositionRevision
    listKind: CompositionRevisionList
    plural: compositionrevisions
    singular: compositionrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.source.name
      name: Source
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .spec.compositeTypeRef.kind
      name: Composite
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CompositionRevision is an immutable content of a Composition
          or ClusterTemplate. hubsync makes them.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: CompositionRevisionSpec is one content of a Composition or
              ClusterTemplate.
            properties:
              compositeTypeRef:
                description: CompositeTypeRef is the kind that the content was written
                  for.
                properties:
                  apiVersion:
                    description: APIVersion of the kind, such as example.org/v1.
                    type: string
                  kind:
                    description: Kind, such as XWebApp.
                    type: string
                required:
                - apiVersion
                - kind
                type: object
                x-kubernetes-validations:
                - message: compositeTypeRef cannot be changed
                  rule: self == oldSelf
              content:
                description: Content has the fields of a Composition. It cannot be
                  changed.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: content cannot be changed
                  rule: self == oldSelf
              revision:
                description: Revision counts up. A content that comes back gets a
                  new number.
                format: int64
                type: integer
              source:
                description: Source is what this is a revision of.
                properties:
                  kind:
                    description: Kind is Composition or ClusterTemplate.
                    enum:
                    - Composition
                    - ClusterTemplate
                    type: string
                  name:
                    description: Name of the object.
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: source cannot be changed
                  rule: self == oldSelf
            required:
            - compositeTypeRef
            - content
            - source
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
