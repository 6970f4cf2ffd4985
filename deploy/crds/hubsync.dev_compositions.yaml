---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: compositions.hubsync.dev
spec:
  group: hubsync.dev
  names:
    categories:
    - hubsync
    kind: Composition
    listKind: CompositionList
    plural: compositions
    singular: composition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.compositeTypeRef.kind
      name: Composite
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Composition turns the composites of one kind into resources.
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
            description: CompositionSpec says what a composite kind is made of.
            properties:
              allowedNamespaces:
                description: AllowedNamespaces are further namespaces that a claim
                  may choose for a resource. A * matches any characters.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              compositeTypeRef:
                description: CompositeTypeRef is the composite kind, at its referenceable
                  version.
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
                - message: compositeTypeRef.kind cannot be changed
                  rule: self.kind == oldSelf.kind
              connectionDetails:
                additionalProperties:
                  type: string
                description: ConnectionDetails maps the keys of a claim's connection
                  Secret to strings that may hold ${CEL}.
                type: object
              environment:
                description: Environment holds patches between the composite and the
                  copy of values that patches see.
                properties:
                  patches:
                    description: |-
                      Patches run before those of any resource. FromCompositeFieldPath, ToEnvironmentFieldPath and CombineFromComposite
                      write to the environment; ToCompositeFieldPath, FromEnvironmentFieldPath and CombineToComposite to the composite.
                      The toFieldPath "." merges an object into the whole environment.
                    items:
                      description: Patch copies a value between a resource and the
                        composite or the environment, which starts as a copy of values.
                      properties:
                        combine:
                          description: Combine makes one value of several fields,
                            for the Combine types.
                          properties:
                            strategy:
                              description: Strategy is string.
                              enum:
                              - string
                              type: string
                            string:
                              description: String formats the variables.
                              properties:
                                fmt:
                                  description: Format is a Go format string with a
                                    verb for each variable, such as %s-%s.
                                  type: string
                              required:
                              - fmt
                              type: object
                            variables:
                              description: Variables are the fields to read. The patch
                                has no source unless all of them exist.
                              items:
                                description: CombineVariable is one field that a Combine
                                  reads.
                                properties:
                                  fromFieldPath:
                                    description: FromFieldPath is the field to read.
                                    type: string
                                required:
                                - fromFieldPath
                                type: object
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - strategy
                          - variables
                          type: object
                        fromFieldPath:
                          description: FromFieldPath is the field to read.
                          type: string
                        patchSetName:
                          description: PatchSetName is the set to include, for the
                            type PatchSet.
                          type: string
                        policy:
                          description: Policy says what to do about a missing source,
                            and about a target that has a value.
                          properties:
                            fromFieldPath:
                              description: |-
                                FromFieldPath is Optional, the default, to skip the patch while its source is missing,
                                or Required to make the resource wait for it.
                              enum:
                              - Optional
                              - Required
                              type: string
                            mergeOptions:
                              description: MergeOptions is the older way to ask for
                                a merge, in place of toFieldPath.
                              properties:
                                appendSlice:
                                  description: AppendSlice appends to the target's
                                    lists.
                                  type: boolean
                                keepMapValues:
                                  description: KeepMapValues keeps the target's value
                                    where both have a key.
                                  type: boolean
                              type: object
                            toFieldPath:
                              description: ToFieldPath is Replace, the default, or
                                a way to merge. The Force ways overwrite keys that
                                have a value.
                              enum:
                              - Replace
                              - MergeObjects
                              - MergeObjectsAppendArrays
                              - ForceMergeObjects
                              - ForceMergeObjectsAppendArrays
                              - MergeObject
                              - AppendArray
                              type: string
                          type: object
                        toFieldPath:
                          description: ToFieldPath is the field to write. A [*] writes
                            every match that exists. Unset is fromFieldPath.
                          type: string
                        transforms:
                          description: Transforms change the value, one after the
                            other.
                          items:
                            description: Transform changes the value that a patch
                              carries.
                            properties:
                              convert:
                                description: Convert changes the value's type.
                                properties:
                                  format:
                                    description: 'Format says how to read a string:
                                      quantity, such as 250m, for float64, and json
                                      for object and array.'
                                    enum:
                                    - none
                                    - quantity
                                    - json
                                    type: string
                                  toType:
                                    description: ToType is the type of the result.
                                    enum:
                                    - string
                                    - int
                                    - int64
                                    - bool
                                    - float64
                                    - object
                                    - array
                                    type: string
                                required:
                                - toType
                                type: object
                              map:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Map replaces a string by its value here.
                                  A string that is not a key is an error.
                                type: object
                              match:
                                description: Match replaces a string by the result
                                  of the first pattern that it matches.
                                properties:
                                  fallbackTo:
                                    description: FallbackTo is Value, the default,
                                      or Input to keep a string that no pattern matches.
                                    enum:
                                    - Value
                                    - Input
                                    type: string
                                  fallbackValue:
                                    description: FallbackValue is the result if no
                                      pattern matches. Unset is null.
                                    x-kubernetes-preserve-unknown-fields: true
                                  patterns:
                                    description: Patterns are tried in order.
                                    items:
                                      description: MatchPattern is one case of a MatchTransform.
                                      properties:
                                        literal:
                                          description: Literal must equal the string.
                                          type: string
                                        regexp:
                                          description: Regexp, in Go's syntax, must
                                            match a part of the string.
                                          type: string
                                        result:
                                          description: Result replaces the string.
                                            Unset is null.
                                          x-kubernetes-preserve-unknown-fields: true
                                        type:
                                          description: Type is literal, the default,
                                            or regexp.
                                          enum:
                                          - literal
                                          - regexp
                                          type: string
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                type: object
                              math:
                                description: Math multiplies or bounds a number.
                                properties:
                                  clampMax:
                                    description: ClampMax replaces anything higher.
                                    format: int64
                                    type: integer
                                  clampMin:
                                    description: ClampMin replaces anything lower.
                                    format: int64
                                    type: integer
                                  multiply:
                                    description: Multiply is the factor.
                                    format: int64
                                    type: integer
                                  type:
                                    description: Type names the field that holds the
                                      operand. Unset is Multiply.
                                    enum:
                                    - Multiply
                                    - ClampMin
                                    - ClampMax
                                    type: string
                                type: object
                              string:
                                description: String makes a string of the value.
                                properties:
                                  convert:
                                    description: Convert is a change of case, an encoding
                                      or a hash, for the type Convert.
                                    enum:
                                    - ToUpper
                                    - ToLower
                                    - ToBase64
                                    - FromBase64
                                    - ToJson
                                    - ToSha1
                                    - ToSha256
                                    - ToSha512
                                    - ToAdler32
                                    type: string
                                  fmt:
                                    description: Format is a Go format string with
                                      one verb, for the type Format.
                                    type: string
                                  join:
                                    description: Join makes one string of a list.
                                    properties:
                                      separator:
                                        description: Separator goes between the items.
                                        type: string
                                    required:
                                    - separator
                                    type: object
                                  regexp:
                                    description: Regexp takes a part of the string.
                                    properties:
                                      group:
                                        description: Group is the number of the group
                                          to take. Unset takes the whole match.
                                        format: int32
                                        minimum: 0
                                        type: integer
                                      match:
                                        description: Match is a regular expression
                                          in Go's syntax. A string that it does not
                                          match is an error.
                                        type: string
                                    required:
                                    - match
                                    type: object
                                  replace:
                                    description: Replace replaces every occurrence
                                      of a text.
                                    properties:
                                      replace:
                                        description: Replace takes its place.
                                        type: string
                                      search:
                                        description: Search is the text to find.
                                        type: string
                                    required:
                                    - replace
                                    - search
                                    type: object
                                  trim:
                                    description: Trim is the text that TrimPrefix
                                      or TrimSuffix removes.
                                    type: string
                                  type:
                                    description: Type of the operation. Unset is Format.
                                    enum:
                                    - Format
                                    - Convert
                                    - TrimPrefix
                                    - TrimSuffix
                                    - Regexp
                                    - Join
                                    - Replace
                                    type: string
                                type: object
                              type:
                                description: Type names the field that holds the settings.
                                enum:
                                - map
                                - match
                                - math
                                - string
                                - convert
                                type: string
                            required:
                            - type
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        type:
                          description: Type says where the patch reads and writes.
                            Unset is FromCompositeFieldPath.
                          enum:
                          - FromCompositeFieldPath
                          - ToCompositeFieldPath
                          - CombineFromComposite
                          - CombineToComposite
                          - FromEnvironmentFieldPath
                          - ToEnvironmentFieldPath
                          - CombineFromEnvironment
                          - CombineToEnvironment
                          - PatchSet
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              generated:
                description: Generated are random strings, made once for each claim,
                  which expressions see as generated.<name>.
                items:
                  description: Generated is a random string of letters and digits.
                  properties:
                    length:
                      default: 32
                      description: Length in characters. Changing it does not touch
                        the strings that were already made.
                      format: int32
                      maximum: 4096
                      minimum: 1
                      type: integer
                    name:
                      description: 'Name is how expressions see it: generated.<name>.'
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              inputs:
                description: Inputs are Secrets and ConfigMaps on the hub, whose keys
                  expressions see as inputs.<name>.
                items:
                  description: Input is a Secret or ConfigMap on the hub.
                  properties:
                    configMapRef:
                      description: ConfigMapRef names a ConfigMap.
                      properties:
                        name:
                          description: Name of the object.
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace of the object. Unset is hubsync-system.
                          type: string
                      required:
                      - name
                      type: object
                    name:
                      description: 'Name is how expressions see its keys: inputs.<name>.<key>.'
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,62}$
                      type: string
                    secretRef:
                      description: SecretRef names a Secret.
                      properties:
                        name:
                          description: Name of the object.
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace of the object. Unset is hubsync-system.
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: exactly one of secretRef and configMapRef is required
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              overrides:
                description: Overrides change values on some members. Later ones win.
                items:
                  description: Override changes values on the members that it selects.
                  properties:
                    clusterSelector:
                      description: ClusterSelector selects members by their labels.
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
                    values:
                      description: 'Values are merged over the composition''s: maps
                        key by key, anything else whole.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - clusterSelector
                  - values
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              patchSets:
                description: PatchSets are lists of patches that resources include
                  by name.
                items:
                  description: PatchSet is a named list of patches.
                  properties:
                    name:
                      description: Name of the set.
                      type: string
                    patches:
                      description: Patches may be of any type but PatchSet.
                      items:
                        description: Patch copies a value between a resource and the
                          composite or the environment, which starts as a copy of
                          values.
                        properties:
                          combine:
                            description: Combine makes one value of several fields,
                              for the Combine types.
                            properties:
                              strategy:
                                description: Strategy is string.
                                enum:
                                - string
                                type: string
                              string:
                                description: String formats the variables.
                                properties:
                                  fmt:
                                    description: Format is a Go format string with
                                      a verb for each variable, such as %s-%s.
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                description: Variables are the fields to read. The
                                  patch has no source unless all of them exist.
                                items:
                                  description: CombineVariable is one field that a
                                    Combine reads.
                                  properties:
                                    fromFieldPath:
                                      description: FromFieldPath is the field to read.
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - strategy
                            - variables
                            type: object
                          fromFieldPath:
                            description: FromFieldPath is the field to read.
                            type: string
                          patchSetName:
                            description: PatchSetName is the set to include, for the
                              type PatchSet.
                            type: string
                          policy:
                            description: Policy says what to do about a missing source,
                              and about a target that has a value.
                            properties:
                              fromFieldPath:
                                description: |-
                                  FromFieldPath is Optional, the default, to skip the patch while its source is missing,
                                  or Required to make the resource wait for it.
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                description: MergeOptions is the older way to ask
                                  for a merge, in place of toFieldPath.
                                properties:
                                  appendSlice:
                                    description: AppendSlice appends to the target's
                                      lists.
                                    type: boolean
                                  keepMapValues:
                                    description: KeepMapValues keeps the target's
                                      value where both have a key.
                                    type: boolean
                                type: object
                              toFieldPath:
                                description: ToFieldPath is Replace, the default,
                                  or a way to merge. The Force ways overwrite keys
                                  that have a value.
                                enum:
                                - Replace
                                - MergeObjects
                                - MergeObjectsAppendArrays
                                - ForceMergeObjects
                                - ForceMergeObjectsAppendArrays
                                - MergeObject
                                - AppendArray
                                type: string
                            type: object
                          toFieldPath:
                            description: ToFieldPath is the field to write. A [*]
                              writes every match that exists. Unset is fromFieldPath.
                            type: string
                          transforms:
                            description: Transforms change the value, one after the
                              other.
                            items:
                              description: Transform changes the value that a patch
                                carries.
                              properties:
                                convert:
                                  description: Convert changes the value's type.
                                  properties:
                                    format:
                                      description: 'Format says how to read a string:
                                        quantity, such as 250m, for float64, and json
                                        for object and array.'
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      description: ToType is the type of the result.
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: Map replaces a string by its value
                                    here. A string that is not a key is an error.
                                  type: object
                                match:
                                  description: Match replaces a string by the result
                                    of the first pattern that it matches.
                                  properties:
                                    fallbackTo:
                                      description: FallbackTo is Value, the default,
                                        or Input to keep a string that no pattern
                                        matches.
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      description: FallbackValue is the result if
                                        no pattern matches. Unset is null.
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      description: Patterns are tried in order.
                                      items:
                                        description: MatchPattern is one case of a
                                          MatchTransform.
                                        properties:
                                          literal:
                                            description: Literal must equal the string.
                                            type: string
                                          regexp:
                                            description: Regexp, in Go's syntax, must
                                              match a part of the string.
                                            type: string
                                          result:
                                            description: Result replaces the string.
                                              Unset is null.
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            description: Type is literal, the default,
                                              or regexp.
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                math:
                                  description: Math multiplies or bounds a number.
                                  properties:
                                    clampMax:
                                      description: ClampMax replaces anything higher.
                                      format: int64
                                      type: integer
                                    clampMin:
                                      description: ClampMin replaces anything lower.
                                      format: int64
                                      type: integer
                                    multiply:
                                      description: Multiply is the factor.
                                      format: int64
                                      type: integer
                                    type:
                                      description: Type names the field that holds
                                        the operand. Unset is Multiply.
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  description: String makes a string of the value.
                                  properties:
                                    convert:
                                      description: Convert is a change of case, an
                                        encoding or a hash, for the type Convert.
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      description: Format is a Go format string with
                                        one verb, for the type Format.
                                      type: string
                                    join:
                                      description: Join makes one string of a list.
                                      properties:
                                        separator:
                                          description: Separator goes between the
                                            items.
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      description: Regexp takes a part of the string.
                                      properties:
                                        group:
                                          description: Group is the number of the
                                            group to take. Unset takes the whole match.
                                          format: int32
                                          minimum: 0
                                          type: integer
                                        match:
                                          description: Match is a regular expression
                                            in Go's syntax. A string that it does
                                            not match is an error.
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    replace:
                                      description: Replace replaces every occurrence
                                        of a text.
                                      properties:
                                        replace:
                                          description: Replace takes its place.
                                          type: string
                                        search:
                                          description: Search is the text to find.
                                          type: string
                                      required:
                                      - replace
                                      - search
                                      type: object
                                    trim:
                                      description: Trim is the text that TrimPrefix
                                        or TrimSuffix removes.
                                      type: string
                                    type:
                                      description: Type of the operation. Unset is
                                        Format.
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      - Replace
                                      type: string
                                  type: object
                                type:
                                  description: Type names the field that holds the
                                    settings.
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          type:
                            description: Type says where the patch reads and writes.
                              Unset is FromCompositeFieldPath.
                            enum:
                            - FromCompositeFieldPath
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            - FromEnvironmentFieldPath
                            - ToEnvironmentFieldPath
                            - CombineFromEnvironment
                            - CombineToEnvironment
                            - PatchSet
                            type: string
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              resources:
                description: Resources are the objects to put on each member.
                items:
                  description: Resource describes an object to put on a member, or
                    with forEach or manifestsFrom several.
                  properties:
                    base:
                      description: Base is a literal manifest, for patches to change.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    connectionDetails:
                      description: ConnectionDetails are taken from this resource
                        for the claim's connection Secret, as Crossplane's are.
                      items:
                        description: ConnectionDetail is one key of a connection Secret.
                        properties:
                          fromConnectionSecretKey:
                            description: FromConnectionSecretKey is a key of the resource's
                              own connection Secret.
                            type: string
                          fromFieldPath:
                            description: FromFieldPath is a field of the live object.
                              Anything but a string is written as JSON.
                            type: string
                          name:
                            description: Name of the key. Unset is fromConnectionSecretKey.
                            type: string
                          transforms:
                            description: Transforms change the value of fromFieldPath,
                              for example to decode the data of a Secret.
                            items:
                              description: Transform changes the value that a patch
                                carries.
                              properties:
                                convert:
                                  description: Convert changes the value's type.
                                  properties:
                                    format:
                                      description: 'Format says how to read a string:
                                        quantity, such as 250m, for float64, and json
                                        for object and array.'
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      description: ToType is the type of the result.
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: Map replaces a string by its value
                                    here. A string that is not a key is an error.
                                  type: object
                                match:
                                  description: Match replaces a string by the result
                                    of the first pattern that it matches.
                                  properties:
                                    fallbackTo:
                                      description: FallbackTo is Value, the default,
                                        or Input to keep a string that no pattern
                                        matches.
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      description: FallbackValue is the result if
                                        no pattern matches. Unset is null.
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      description: Patterns are tried in order.
                                      items:
                                        description: MatchPattern is one case of a
                                          MatchTransform.
                                        properties:
                                          literal:
                                            description: Literal must equal the string.
                                            type: string
                                          regexp:
                                            description: Regexp, in Go's syntax, must
                                              match a part of the string.
                                            type: string
                                          result:
                                            description: Result replaces the string.
                                              Unset is null.
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            description: Type is literal, the default,
                                              or regexp.
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                math:
                                  description: Math multiplies or bounds a number.
                                  properties:
                                    clampMax:
                                      description: ClampMax replaces anything higher.
                                      format: int64
                                      type: integer
                                    clampMin:
                                      description: ClampMin replaces anything lower.
                                      format: int64
                                      type: integer
                                    multiply:
                                      description: Multiply is the factor.
                                      format: int64
                                      type: integer
                                    type:
                                      description: Type names the field that holds
                                        the operand. Unset is Multiply.
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  description: String makes a string of the value.
                                  properties:
                                    convert:
                                      description: Convert is a change of case, an
                                        encoding or a hash, for the type Convert.
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      description: Format is a Go format string with
                                        one verb, for the type Format.
                                      type: string
                                    join:
                                      description: Join makes one string of a list.
                                      properties:
                                        separator:
                                          description: Separator goes between the
                                            items.
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      description: Regexp takes a part of the string.
                                      properties:
                                        group:
                                          description: Group is the number of the
                                            group to take. Unset takes the whole match.
                                          format: int32
                                          minimum: 0
                                          type: integer
                                        match:
                                          description: Match is a regular expression
                                            in Go's syntax. A string that it does
                                            not match is an error.
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    replace:
                                      description: Replace replaces every occurrence
                                        of a text.
                                      properties:
                                        replace:
                                          description: Replace takes its place.
                                          type: string
                                        search:
                                          description: Search is the text to find.
                                          type: string
                                      required:
                                      - replace
                                      - search
                                      type: object
                                    trim:
                                      description: Trim is the text that TrimPrefix
                                        or TrimSuffix removes.
                                      type: string
                                    type:
                                      description: Type of the operation. Unset is
                                        Format.
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      - Replace
                                      type: string
                                  type: object
                                type:
                                  description: Type names the field that holds the
                                    settings.
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          type:
                            description: |-
                              Type says which of the other fields gives the value. Unset takes the first that is set of
                              value, fromConnectionSecretKey and fromFieldPath.
                            enum:
                            - FromConnectionSecretKey
                            - FromFieldPath
                            - FromValue
                            type: string
                          value:
                            description: Value is a constant. It is not secret.
                            type: string
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    dependsOn:
                      description: DependsOn names resources that must be ready before
                        this one is applied. They are deleted after it.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    forEach:
                      description: ForEach is an expression that gives a list or a
                        map. One object is rendered for each item.
                      type: string
                    ifExists:
                      description: IfExists is Fail, the default, or Adopt to take
                        over an object that hubsync did not create.
                      enum:
                      - Fail
                      - Adopt
                      type: string
                    ifImmutable:
                      description: IfImmutable is Fail, the default, or Recreate to
                        delete and create an object whose immutable field changes.
                      enum:
                      - Fail
                      - Recreate
                      type: string
                    ignoreFields:
                      description: IgnoreFields are set when the object is created,
                        and then left to others.
                      items:
                        description: IgnoreField is a field that others take over
                          after creation.
                        properties:
                          path:
                            description: Path of the field, such as spec.replicas
                              or webhooks[*].clientConfig.caBundle.
                            type: string
                          when:
                            description: When is an expression. The field is managed
                              as usual while it is false.
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    managementPolicies:
                      description: |-
                        ManagementPolicies is what hubsync may do to the object. An empty list pauses it. Unset allows everything,
                        except deleting a Namespace, CRD, PersistentVolumeClaim, PersistentVolume or adopted object.
                      items:
                        description: ManagementPolicy is something that hubsync may
                          do to an object.
                        enum:
                        - '*'
                        - Observe
                        - Create
                        - Update
                        - Delete
                        - LateInitialize
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    manifestsFrom:
                      description: ManifestsFrom takes literal YAML documents from
                        a ConfigMap on the hub.
                      properties:
                        configMapRef:
                          description: ConfigMapRef names the ConfigMap on the hub.
                          properties:
                            name:
                              description: Name of the object.
                              minLength: 1
                              type: string
                            namespace:
                              description: Namespace of the object. Unset is hubsync-system.
                              type: string
                          required:
                          - name
                          type: object
                        key:
                          description: Key is the ConfigMap's key to read. Unset reads
                            every key, in the order of their names.
                          type: string
                      required:
                      - configMapRef
                      type: object
                    name:
                      description: Name is the resource's id in the composition. Expressions
                        see its live object as resources.<name>.
                      maxLength: 253
                      minLength: 1
                      type: string
                    patches:
                      description: Patches copy values between the composite and this
                        resource, as Crossplane's do.
                      items:
                        description: Patch copies a value between a resource and the
                          composite or the environment, which starts as a copy of
                          values.
                        properties:
                          combine:
                            description: Combine makes one value of several fields,
                              for the Combine types.
                            properties:
                              strategy:
                                description: Strategy is string.
                                enum:
                                - string
                                type: string
                              string:
                                description: String formats the variables.
                                properties:
                                  fmt:
                                    description: Format is a Go format string with
                                      a verb for each variable, such as %s-%s.
                                    type: string
                                required:
                                - fmt
                                type: object
                              variables:
                                description: Variables are the fields to read. The
                                  patch has no source unless all of them exist.
                                items:
                                  description: CombineVariable is one field that a
                                    Combine reads.
                                  properties:
                                    fromFieldPath:
                                      description: FromFieldPath is the field to read.
                                      type: string
                                  required:
                                  - fromFieldPath
                                  type: object
                                minItems: 1
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - strategy
                            - variables
                            type: object
                          fromFieldPath:
                            description: FromFieldPath is the field to read.
                            type: string
                          patchSetName:
                            description: PatchSetName is the set to include, for the
                              type PatchSet.
                            type: string
                          policy:
                            description: Policy says what to do about a missing source,
                              and about a target that has a value.
                            properties:
                              fromFieldPath:
                                description: |-
                                  FromFieldPath is Optional, the default, to skip the patch while its source is missing,
                                  or Required to make the resource wait for it.
                                enum:
                                - Optional
                                - Required
                                type: string
                              mergeOptions:
                                description: MergeOptions is the older way to ask
                                  for a merge, in place of toFieldPath.
                                properties:
                                  appendSlice:
                                    description: AppendSlice appends to the target's
                                      lists.
                                    type: boolean
                                  keepMapValues:
                                    description: KeepMapValues keeps the target's
                                      value where both have a key.
                                    type: boolean
                                type: object
                              toFieldPath:
                                description: ToFieldPath is Replace, the default,
                                  or a way to merge. The Force ways overwrite keys
                                  that have a value.
                                enum:
                                - Replace
                                - MergeObjects
                                - MergeObjectsAppendArrays
                                - ForceMergeObjects
                                - ForceMergeObjectsAppendArrays
                                - MergeObject
                                - AppendArray
                                type: string
                            type: object
                          toFieldPath:
                            description: ToFieldPath is the field to write. A [*]
                              writes every match that exists. Unset is fromFieldPath.
                            type: string
                          transforms:
                            description: Transforms change the value, one after the
                              other.
                            items:
                              description: Transform changes the value that a patch
                                carries.
                              properties:
                                convert:
                                  description: Convert changes the value's type.
                                  properties:
                                    format:
                                      description: 'Format says how to read a string:
                                        quantity, such as 250m, for float64, and json
                                        for object and array.'
                                      enum:
                                      - none
                                      - quantity
                                      - json
                                      type: string
                                    toType:
                                      description: ToType is the type of the result.
                                      enum:
                                      - string
                                      - int
                                      - int64
                                      - bool
                                      - float64
                                      - object
                                      - array
                                      type: string
                                  required:
                                  - toType
                                  type: object
                                map:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: Map replaces a string by its value
                                    here. A string that is not a key is an error.
                                  type: object
                                match:
                                  description: Match replaces a string by the result
                                    of the first pattern that it matches.
                                  properties:
                                    fallbackTo:
                                      description: FallbackTo is Value, the default,
                                        or Input to keep a string that no pattern
                                        matches.
                                      enum:
                                      - Value
                                      - Input
                                      type: string
                                    fallbackValue:
                                      description: FallbackValue is the result if
                                        no pattern matches. Unset is null.
                                      x-kubernetes-preserve-unknown-fields: true
                                    patterns:
                                      description: Patterns are tried in order.
                                      items:
                                        description: MatchPattern is one case of a
                                          MatchTransform.
                                        properties:
                                          literal:
                                            description: Literal must equal the string.
                                            type: string
                                          regexp:
                                            description: Regexp, in Go's syntax, must
                                              match a part of the string.
                                            type: string
                                          result:
                                            description: Result replaces the string.
                                              Unset is null.
                                            x-kubernetes-preserve-unknown-fields: true
                                          type:
                                            description: Type is literal, the default,
                                              or regexp.
                                            enum:
                                            - literal
                                            - regexp
                                            type: string
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                math:
                                  description: Math multiplies or bounds a number.
                                  properties:
                                    clampMax:
                                      description: ClampMax replaces anything higher.
                                      format: int64
                                      type: integer
                                    clampMin:
                                      description: ClampMin replaces anything lower.
                                      format: int64
                                      type: integer
                                    multiply:
                                      description: Multiply is the factor.
                                      format: int64
                                      type: integer
                                    type:
                                      description: Type names the field that holds
                                        the operand. Unset is Multiply.
                                      enum:
                                      - Multiply
                                      - ClampMin
                                      - ClampMax
                                      type: string
                                  type: object
                                string:
                                  description: String makes a string of the value.
                                  properties:
                                    convert:
                                      description: Convert is a change of case, an
                                        encoding or a hash, for the type Convert.
                                      enum:
                                      - ToUpper
                                      - ToLower
                                      - ToBase64
                                      - FromBase64
                                      - ToJson
                                      - ToSha1
                                      - ToSha256
                                      - ToSha512
                                      - ToAdler32
                                      type: string
                                    fmt:
                                      description: Format is a Go format string with
                                        one verb, for the type Format.
                                      type: string
                                    join:
                                      description: Join makes one string of a list.
                                      properties:
                                        separator:
                                          description: Separator goes between the
                                            items.
                                          type: string
                                      required:
                                      - separator
                                      type: object
                                    regexp:
                                      description: Regexp takes a part of the string.
                                      properties:
                                        group:
                                          description: Group is the number of the
                                            group to take. Unset takes the whole match.
                                          format: int32
                                          minimum: 0
                                          type: integer
                                        match:
                                          description: Match is a regular expression
                                            in Go's syntax. A string that it does
                                            not match is an error.
                                          type: string
                                      required:
                                      - match
                                      type: object
                                    replace:
                                      description: Replace replaces every occurrence
                                        of a text.
                                      properties:
                                        replace:
                                          description: Replace takes its place.
                                          type: string
                                        search:
                                          description: Search is the text to find.
                                          type: string
                                      required:
                                      - replace
                                      - search
                                      type: object
                                    trim:
                                      description: Trim is the text that TrimPrefix
                                        or TrimSuffix removes.
                                      type: string
                                    type:
                                      description: Type of the operation. Unset is
                                        Format.
                                      enum:
                                      - Format
                                      - Convert
                                      - TrimPrefix
                                      - TrimSuffix
                                      - Regexp
                                      - Join
                                      - Replace
                                      type: string
                                  type: object
                                type:
                                  description: Type names the field that holds the
                                    settings.
                                  enum:
                                  - map
                                  - match
                                  - math
                                  - string
                                  - convert
                                  type: string
                              required:
                              - type
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          type:
                            description: Type says where the patch reads and writes.
                              Unset is FromCompositeFieldPath.
                            enum:
                            - FromCompositeFieldPath
                            - ToCompositeFieldPath
                            - CombineFromComposite
                            - CombineToComposite
                            - FromEnvironmentFieldPath
                            - ToEnvironmentFieldPath
                            - CombineFromEnvironment
                            - CombineToEnvironment
                            - PatchSet
                            type: string
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    protect:
                      description: Protect makes deleting the object, for any reason,
                        wait for "hubsync approve".
                      type: boolean
                    readinessChecks:
                      description: ReadinessChecks replace the default readiness,
                        as Crossplane's do.
                      items:
                        description: ReadinessCheck is one test of a resource's readiness.
                        properties:
                          fieldPath:
                            description: FieldPath is the field to test, for every
                              type but None and MatchCondition.
                            type: string
                          matchCondition:
                            description: MatchCondition is the condition that MatchCondition
                              waits for.
                            properties:
                              status:
                                description: Status of the condition. Unset is True.
                                type: string
                              type:
                                description: Type of the condition. Unset is Ready.
                                type: string
                            type: object
                          matchInteger:
                            description: MatchInteger is the value that MatchInteger
                              waits for.
                            format: int64
                            type: integer
                          matchString:
                            description: MatchString is the value that MatchString
                              waits for.
                            type: string
                          type:
                            description: Type of the check. None passes once the object
                              exists, and NonEmpty once the field does.
                            enum:
                            - None
                            - NonEmpty
                            - MatchString
                            - MatchInteger
                            - MatchTrue
                            - MatchFalse
                            - MatchCondition
                            type: string
                        required:
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    readyWhen:
                      description: ReadyWhen is an expression over self, the live
                        object, that must be true for it to count as ready.
                      type: string
                    template:
                      description: Template is a manifest whose strings may hold ${CEL}.
                        Write $${ for a literal ${.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: When is an expression. The resource is left out
                        while it is false.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 2000
                type: array
                x-kubernetes-list-type: atomic
              revisionHistoryLimit:
                default: 10
                description: RevisionHistoryLimit is how many revisions to keep beside
                  the latest and those in use.
                format: int32
                minimum: 0
                type: integer
              rollout:
                description: Rollout takes new revisions and changed inputs to the
                  members in waves. Unset takes them to all at once.
                properties:
                  onFailure:
                    description: OnFailure is Halt, the default, to leave every member
                      as it is, or Rollback to take the change back.
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  timeout:
                    description: Timeout is how long a member may take to be healthy
                      with the change. Unset is 10m.
                    pattern: ^([0-9]{1,6}(ms|s|m|h)){1,4}$
                    type: string
                  waves:
                    description: Waves are gone through in order. A member belongs
                      to the first that selects it, or else to a last one.
                    items:
                      description: Wave is some members that get a change together.
                      properties:
                        clusterSelector:
                          description: ClusterSelector selects members by their labels.
                            Unset selects all.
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
                        maxUnavailable:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            MaxUnavailable is how many of the wave's members, or what share such as 25%, may have the change
                            and not be healthy at once. It is at least one. Unset is all.
                          pattern: ^(100|[0-9]{1,2})%$
                          x-kubernetes-int-or-string: true
                        name:
                          description: Name of the wave, for messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        soak:
                          description: Soak is how long the whole wave must stay healthy
                            before the next begins.
                          pattern: ^([0-9]{1,6}(ms|s|m|h)){1,4}$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              serviceAccount:
                description: ServiceAccount, on each member, is impersonated for every
                  request about the resources.
                properties:
                  name:
                    description: Name of the object.
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace of the object. Unset is hubsync-system.
                    type: string
                required:
                - name
                type: object
              status:
                description: Status maps status fields to values, whose strings may
                  hold ${CEL}.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              values:
                description: Values are constants, which expressions see as values.
                  They are not secret.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              writeConnectionSecretsToNamespace:
                description: |-
                  WriteConnectionSecretsToNamespace is accepted for Crossplane's sake, and has no effect:
                  connection details go to a Secret beside the claim.
                type: string
            required:
            - compositeTypeRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: CompositionStatus says whether a Composition is usable.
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
              revision:
                description: Revision names the CompositionRevision of the latest
                  valid content.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
