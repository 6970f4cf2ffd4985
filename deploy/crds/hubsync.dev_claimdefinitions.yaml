---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: claimdefinitions.hubsync.dev
spec:
  group: hubsync.dev
  names:
    categories:
    - hubsync
    kind: ClaimDefinition
    listKind: ClaimDefinitionList
    plural: claimdefinitions
    shortNames:
    - claimdef
    singular: claimdefinition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.claimNames.kind
      name: Claim
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClaimDefinition serves a claim kind on the hub and its composite
          kind on members.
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
            description: ClaimDefinitionSpec defines a claim kind and its composite
              kind.
            properties:
              claimNames:
                description: |-
                  ClaimNames are the names of the namespaced claim kind on the hub.
                  Without them, the composite can only be a resource of another composition.
                properties:
                  categories:
                    description: |-
                      categories is a list of grouped resources this custom resource belongs to (e.g. 'all').
                      This is published in API discovery documents, and used by clients to support invocations like
                      `kubectl get all`.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    description: |-
                      kind is the serialized kind of the resource. It is normally CamelCase and singular.
                      Custom resource instances will use this value as the `kind` attribute in API calls.
                    type: string
                  listKind:
                    description: listKind is the serialized kind of the list for this
                      resource. Defaults to "`kind`List".
                    type: string
                  plural:
                    description: |-
                      plural is the plural name of the resource to serve.
                      The custom resources are served under `/apis/<group>/<version>/.../<plural>`.
                      Must match the name of the CustomResourceDefinition (in the form `<names.plural>.<group>`).
                      Must be all lowercase.
                    type: string
                  shortNames:
                    description: |-
                      shortNames are short names for the resource, exposed in API discovery documents,
                      and used by clients to support invocations like `kubectl get <shortname>`.
                      It must be all lowercase.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    description: singular is the singular name of the resource. It
                      must be all lowercase. Defaults to lowercased `kind`.
                    type: string
                required:
                - kind
                - plural
                type: object
                x-kubernetes-validations:
                - message: claimNames.kind and claimNames.plural cannot be changed
                  rule: self.kind == oldSelf.kind && self.plural == oldSelf.plural
              composedBy:
                default: Hubsync
                description: ComposedBy is Hubsync, or Member where members already
                  serve and compose the composite kind.
                enum:
                - Hubsync
                - Member
                type: string
                x-kubernetes-validations:
                - message: composedBy cannot be changed
                  rule: self == oldSelf
              connectionSecretKeys:
                description: ConnectionSecretKeys limits the connection details that
                  reach a claim's Secret. Empty allows all.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              conversion:
                description: 'Conversion replaces hubsync''s conversion between versions:
                  by a webhook of your own, or with the strategy None by none.'
                properties:
                  strategy:
                    description: |-
                      strategy specifies how custom resources are converted between versions. Allowed values are:
                      - `"None"`: The converter only change the apiVersion and would not touch any other field in the custom resource.
                      - `"Webhook"`: API Server will call to an external webhook to do the conversion. Additional information
                        is needed for this option. This requires spec.preserveUnknownFields to be false, and spec.conversion.webhook to be set.
                    type: string
                  webhook:
                    description: webhook describes how to call the conversion webhook.
                      Required when `strategy` is set to `"Webhook"`.
                    properties:
                      clientConfig:
                        description: clientConfig is the instructions for how to call
                          the webhook if strategy is `Webhook`.
                        properties:
                          caBundle:
                            description: |-
                              caBundle is a PEM encoded CA bundle which will be used to validate the webhook's server certificate.
                              If unspecified, system trust roots on the apiserver are used.
                            format: byte
                            type: string
                          service:
                            description: |-
                              service is a reference to the service for this webhook. Either
                              service or url must be specified.

                              If the webhook is running within the cluster, then you should use `service`.
                            properties:
                              name:
                                description: |-
                                  name is the name of the service.
                                  Required
                                type: string
                              namespace:
                                description: |-
                                  namespace is the namespace of the service.
                                  Required
                                type: string
                              path:
                                description: path is an optional URL path at which
                                  the webhook will be contacted.
                                type: string
                              port:
                                description: |-
                                  port is an optional service port at which the webhook will be contacted.
                                  `port` should be a valid port number (1-65535, inclusive).
                                  Defaults to 443 for backward compatibility.
                                format: int32
                                type: integer
                            required:
                            - name
                            - namespace
                            type: object
                          url:
                            description: |-
                              url gives the location of the webhook, in standard URL form
                              (`scheme://host:port/path`). Exactly one of `url` or `service`
                              must be specified.

                              The `host` should not refer to a service running in the cluster; use
                              the `service` field instead. The host might be resolved via external
                              DNS in some apiservers (e.g., `kube-apiserver` cannot resolve
                              in-cluster DNS as that would be a layering violation). `host` may
                              also be an IP address.

                              Please note that using `localhost` or `127.0.0.1` as a `host` is
                              risky unless you take great care to run this webhook on all hosts
                              which run an apiserver which might need to make calls to this
                              webhook. Such installs are likely to be non-portable, i.e., not easy
                              to turn up in a new cluster.

                              The scheme must be "https"; the URL must begin with "https://".

                              A path is optional, and if present may be any string permissible in
                              a URL. You may use the path to pass an arbitrary string to the
                              webhook, for example, a cluster identifier.

                              Attempting to use a user or basic auth e.g. "user:password@" is not
                              allowed. Fragments ("#...") and query parameters ("?...") are not
                              allowed, either.
                            type: string
                        type: object
                      conversionReviewVersions:
                        description: |-
                          conversionReviewVersions is an ordered list of preferred `ConversionReview`
                          versions the Webhook expects. The API server will use the first version in
                          the list which it supports. If none of the versions specified in this list
                          are supported by API server, conversion will fail for the custom resource.
                          If a persisted Webhook configuration specifies allowed versions and does not
                          include any versions known to the API Server, calls to the webhook will fail.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - conversionReviewVersions
                    type: object
                required:
                - strategy
                type: object
              defaultCompositeDeletePolicy:
                description: DefaultCompositeDeletePolicy is accepted for Crossplane's
                  sake. Either way, a claim stays until its resources are gone.
                enum:
                - Background
                - Foreground
                type: string
              defaultCompositionRef:
                description: DefaultCompositionRef is the Composition of claims that
                  name and select none.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              defaultCompositionUpdatePolicy:
                description: DefaultCompositionUpdatePolicy applies to claims that
                  set no compositionUpdatePolicy. Unset is Automatic.
                enum:
                - Automatic
                - Manual
                type: string
              defaultPlacement:
                description: DefaultPlacement places the claims that have no placement
                  of their own.
                properties:
                  clusterNames:
                    description: ClusterNames names the members. Taking a name out
                      removes what was placed there.
                    items:
                      maxLength: 48
                      type: string
                    maxItems: 2000
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  clusterSelector:
                    description: ClusterSelector selects members by their labels.
                      An empty selector selects all.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  count:
                    description: |-
                      Count is how many of those members to use. Unset uses all of them, later ones too;
                      with neither names nor a selector, it is one.
                    format: int32
                    minimum: 1
                    type: integer
                  failoverAfter:
                    description: FailoverAfter, such as 5m, replaces a member of a
                      count that has not been Ready for so long. Unset never does.
                    pattern: ^([0-9]{1,6}(ms|s|m|h)){1,4}$
                    type: string
                  onUnselect:
                    description: |-
                      OnUnselect is what happens on a member that is no longer selected. Hold, the default, changes nothing there
                      until "hubsync approve"; Remove deletes at once; Keep leaves it as it is until the claim is deleted.
                    enum:
                    - Hold
                    - Remove
                    - Keep
                    type: string
                  spreadBy:
                    description: SpreadBy lists label keys. A count is spread as evenly
                      as can be over their values, the first key first.
                    items:
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  tolerations:
                    description: Tolerations allow members that have these taints.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: clusterNames and clusterSelector exclude each other
                  rule: '!(has(self.clusterNames) && has(self.clusterSelector))'
              enforcedCompositionRef:
                description: EnforcedCompositionRef is the Composition of every claim,
                  whatever it names or selects.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              group:
                description: Group is the API group of both kinds, such as example.org.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: group cannot be changed
                  rule: self == oldSelf
              metadata:
                description: Metadata is put on the generated CRDs.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add.
                    type: object
                type: object
              names:
                description: Names are the names of the cluster-scoped composite kind
                  on members.
                properties:
                  categories:
                    description: |-
                      categories is a list of grouped resources this custom resource belongs to (e.g. 'all').
                      This is published in API discovery documents, and used by clients to support invocations like
                      `kubectl get all`.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kind:
                    description: |-
                      kind is the serialized kind of the resource. It is normally CamelCase and singular.
                      Custom resource instances will use this value as the `kind` attribute in API calls.
                    type: string
                  listKind:
                    description: listKind is the serialized kind of the list for this
                      resource. Defaults to "`kind`List".
                    type: string
                  plural:
                    description: |-
                      plural is the plural name of the resource to serve.
                      The custom resources are served under `/apis/<group>/<version>/.../<plural>`.
                      Must match the name of the CustomResourceDefinition (in the form `<names.plural>.<group>`).
                      Must be all lowercase.
                    type: string
                  shortNames:
                    description: |-
                      shortNames are short names for the resource, exposed in API discovery documents,
                      and used by clients to support invocations like `kubectl get <shortname>`.
                      It must be all lowercase.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  singular:
                    description: singular is the singular name of the resource. It
                      must be all lowercase. Defaults to lowercased `kind`.
                    type: string
                required:
                - kind
                - plural
                type: object
                x-kubernetes-validations:
                - message: names.kind and names.plural cannot be changed
                  rule: self.kind == oldSelf.kind && self.plural == oldSelf.plural
              references:
                description: References let a claim name or select other claims of
                  its namespace.
                items:
                  description: Reference lets a claim refer to another claim of its
                    namespace.
                  properties:
                    fromFieldPath:
                      description: FromFieldPath is the field to read from the other
                        composite, such as status.host.
                      type: string
                    kind:
                      description: 'Kind is the other claim''s kind: Database in this
                        definition''s group, or Database.other.example.org.'
                      type: string
                    name:
                      description: 'Name is how expressions see the other claim''s
                        composite: references.<name>.'
                      maxLength: 63
                      type: string
                    refField:
                      description: 'RefField is the field of the claim that holds
                        {name: ...}, such as spec.databaseRef.'
                      type: string
                    selectorField:
                      description: 'SelectorField is the field of the claim that holds
                        {matchLabels: ...}, such as spec.databaseSelector.'
                      type: string
                    toFieldPath:
                      description: ToFieldPath is where that value goes in this composite,
                        such as spec.databaseHost.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: one of refField and selectorField is required
                    rule: has(self.refField) || has(self.selectorField)
                  - message: fromFieldPath and toFieldPath go together
                    rule: has(self.fromFieldPath) == has(self.toFieldPath)
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              versions:
                description: Versions are the versions of the claim API. Members get
                  the referenceable one only.
                items:
                  description: DefinitionVersion is one version of a claim API.
                  properties:
                    additionalPrinterColumns:
                      description: AdditionalPrinterColumns are shown by "kubectl
                        get", after hubsync's own.
                      items:
                        description: CustomResourceColumnDefinition specifies a column
                          for server side printing.
                        properties:
                          description:
                            description: description is a human readable description
                              of this column.
                            type: string
                          format:
                            description: |-
                              format is an optional OpenAPI type definition for this column. The 'name' format is applied
                              to the primary identifier column to assist in clients identifying column is the resource name.
                              See https://github.com/OAI/OpenAPI-Specification/blob/master/versions/2.0.md#data-types for details.
                            type: string
                          jsonPath:
                            description: |-
                              jsonPath is a simple JSON path (i.e. with array notation) which is evaluated against
                              each custom resource to produce the value for this column.
                            type: string
                          name:
                            description: name is a human readable name for the column.
                            type: string
                          priority:
                            description: |-
                              priority is an integer defining the relative importance of this column compared to others. Lower
                              numbers are considered higher priority. Columns that may be omitted in limited space scenarios
                              should be given a priority greater than 0.
                            format: int32
                            type: integer
                          type:
                            description: |-
                              type is an OpenAPI type definition for this column.
                              See https://github.com/OAI/OpenAPI-Specification/blob/master/versions/2.0.md#data-types for details.
                            type: string
                        required:
                        - jsonPath
                        - name
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    conversion:
                      description: Conversion maps this version's fields to the referenceable
                        version's. Fields that it does not name keep their place.
                      properties:
                        fields:
                          description: Fields are those that have another place or
                            form in the referenceable version.
                          items:
                            description: FieldConversion pairs a field with its counterpart
                              in the referenceable version.
                            properties:
                              backward:
                                description: Backward gives this version's value from
                                  the referenceable version's, which is self.
                                maxLength: 4096
                                type: string
                              forward:
                                description: |-
                                  Forward is a CEL expression that gives the referenceable version's value from this version's, which is self.
                                  Without forward and backward, the value moves as it is.
                                maxLength: 4096
                                type: string
                              from:
                                description: From is the field in this version, below
                                  spec or status, such as spec.sizeGB or spec.ports[*].number.
                                maxLength: 1024
                                type: string
                              to:
                                description: To is the field in the referenceable
                                  version. Unset is the same as from.
                                maxLength: 1024
                                type: string
                            required:
                            - from
                            type: object
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - fields
                      type: object
                    deprecated:
                      description: Deprecated makes the API server warn those who
                        use this version.
                      type: boolean
                    deprecationWarning:
                      description: DeprecationWarning replaces the default warning.
                      type: string
                    name:
                      description: Name of the version, such as v1.
                      maxLength: 63
                      type: string
                    referenceable:
                      default: false
                      description: Referenceable marks the one version that is stored,
                        that Compositions are written for and that members get.
                      type: boolean
                    schema:
                      description: Schema describes spec and status.
                      properties:
                        openAPIV3Schema:
                          description: OpenAPIV3Schema is a structural schema, as
                            in a CustomResourceDefinition.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    served:
                      description: Served says whether the hub serves this version.
                      type: boolean
                  required:
                  - name
                  - served
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - group
            - names
            - versions
            type: object
            x-kubernetes-validations:
            - message: exactly one of versions must be referenceable
              rule: self.versions.exists_one(v, v.referenceable)
            - message: claimNames cannot be removed
              rule: '!has(oldSelf.claimNames) || has(self.claimNames)'
          status:
            default:
              observedGeneration: -1
            description: ObjectStatus is the status of a kind that is either usable
              or not.
            properties:
              conditions:
                description: Conditions holds Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be spec.names.plural, a dot and spec.group
          rule: self.metadata.name == self.spec.names.plural + '.' + self.spec.group
    served: true
    storage: true
    subresources:
      status: {}
