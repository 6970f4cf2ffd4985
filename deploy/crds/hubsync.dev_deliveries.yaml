---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deliveries.hubsync.dev
spec:
  group: hubsync.dev
  names:
    categories:
    - hubsync
    kind: Delivery
    listKind: DeliveryList
    plural: deliveries
    singular: delivery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.annotations.hubsync\.dev/owner
      name: Owner
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Delivery carries one object to an agent, and its answer back.
          hubsync makes them.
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
            description: DeliverySpec is an instruction to an agent.
            properties:
              action:
                description: 'Action is Apply, Observe or Remove. Only Remove deletes
                  a composite: deleting a Delivery removes nothing.'
                enum:
                - Apply
                - Observe
                - Remove
                type: string
              approved:
                description: Approved holds the ids of approved removals, with commas
                  between.
                type: string
              clusterID:
                description: ClusterID is the cluster that this is meant for. The
                  agent of any other leaves it alone.
                type: string
              manifest:
                description: Manifest is the JSON of a composite, or of a CRD or revision
                  that composites need. It is never a Secret.
                type: string
              parts:
                description: Parts names the Deliveries, in this namespace, whose
                  manifests are applied first.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              paused:
                description: Paused stops the composer's writes.
                type: boolean
              secrets:
                description: Secrets are the Secrets, in this namespace, that are
                  copied to the member first.
                items:
                  description: SecretVersion names a Secret. Version changes with
                    its content, but says nothing about it.
                  properties:
                    name:
                      type: string
                    version:
                      type: string
                  required:
                  - name
                  - version
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusterID
            - manifest
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: DeliveryStatus is an agent's answer.
            properties:
              blocking:
                description: Blocking are the first few resources that are not ready.
                items:
                  description: BlockingResource is a resource that is not ready.
                  properties:
                    message:
                      description: Message says what is wrong.
                      type: string
                    name:
                      description: Name of the resource in the composition.
                      type: string
                    object:
                      description: Object is the kind, namespace and name of its object,
                        once those are known.
                      type: string
                    reason:
                      description: Reason is the cause in one word.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              choice:
                description: Choice is the composition that a member which composes
                  by itself has chosen.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              connection:
                description: Connection is the version of the composite's connection
                  Secret, if it has one.
                type: string
              digest:
                description: Digest is the intent that the member's composer last
                  worked on.
                type: string
              failed:
                description: Failed is true when the composite itself could not be
                  written. Reason and Message say why.
                type: boolean
              gone:
                description: Gone is true when the member has no such composite.
                type: boolean
              held:
                description: Held are the deletions that wait for approval.
                items:
                  description: HeldRemoval is a removal that waits for approval.
                  properties:
                    cluster:
                      description: Cluster is the member.
                      type: string
                    id:
                      description: ID approves this removal, and no other, when it
                        is in the annotation hubsync.dev/approve.
                      type: string
                    object:
                      description: Object is the protected object. It is empty when
                        everything is to leave the member.
                      type: string
                  required:
                  - id
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: Message says what is wrong.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this answers.
                format: int64
                type: integer
              ready:
                description: Ready is true when every resource is also healthy.
                type: boolean
              reason:
                description: Reason is the cause in one word.
                type: string
              revision:
                description: Revision names the CompositionRevision that the composite
                  has.
                type: string
              status:
                description: Status holds the composite's own status fields.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              synced:
                description: Synced is true when every resource was applied.
                type: boolean
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
