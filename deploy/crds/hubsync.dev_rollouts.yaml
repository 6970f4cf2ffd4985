---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rollouts.hubsync.dev
spec:
  group: hubsync.dev
  names:
    categories:
    - hubsync
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    singular: rollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .progress.phase
      name: Phase
      type: string
    - jsonPath: .progress.target.revision
      name: Target
      type: string
    - jsonPath: .progress.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Rollout is the state of the rollouts of one Composition or ClusterTemplate. hubsync makes them.
          Its progress is no status, so that backups carry it.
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
          progress:
            description: Progress is written by the hub.
            properties:
              fault:
                description: Fault is why the source as it is now has no release.
                  Target is then the last one that it had.
                type: string
              members:
                description: Members are those that have left the stable release.
                items:
                  description: RolloutMember is a member whose turn has come.
                  properties:
                    edited:
                      description: Edited are hashes of the claims that their authors
                        have changed since. They count for the rollout, and never
                        against it.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    excused:
                      description: Excused are hashes of the claims that were unhealthy
                        there before, and do not count against the rollout either.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: Name of the member.
                      type: string
                    release:
                      description: Release is what it was given.
                      properties:
                        inputs:
                          description: Inputs names the Secret in hubsync-system with
                            a copy of the revision's inputs, if it has any.
                          type: string
                        revision:
                          description: Revision names the CompositionRevision. It
                            is empty where it is not known what members have, and
                            they keep that.
                          type: string
                      required:
                      - revision
                      type: object
                      x-kubernetes-map-type: atomic
                    restored:
                      description: Restored is true from a restore until the rollout
                        goes on. Meanwhile newer claims count too, as all have been
                        made again.
                      type: boolean
                    since:
                      description: Since is when it was given that. Claims that are
                        newer do not count against the rollout.
                      format: date-time
                      type: string
                    unhealthySince:
                      description: UnhealthySince is set while it is not healthy with
                        that release.
                      format: date-time
                      type: string
                  required:
                  - name
                  - release
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: Message says what the rollout waits for, or why it has
                  stopped.
                type: string
              phase:
                description: Phase is Complete, Progressing, Paused, Halted or RolledBack.
                enum:
                - Complete
                - Progressing
                - Paused
                - Halted
                - RolledBack
                type: string
              previous:
                description: Previous was stable before that. Undoing a complete rollout
                  goes back to it.
                properties:
                  inputs:
                    description: Inputs names the Secret in hubsync-system with a
                      copy of the revision's inputs, if it has any.
                    type: string
                  revision:
                    description: Revision names the CompositionRevision. It is empty
                      where it is not known what members have, and they keep that.
                    type: string
                required:
                - revision
                type: object
                x-kubernetes-map-type: atomic
              recovering:
                description: Recovering are the members that were taken back while
                  unhealthy, until they are healthy again.
                items:
                  description: RolloutMember is a member whose turn has come.
                  properties:
                    edited:
                      description: Edited are hashes of the claims that their authors
                        have changed since. They count for the rollout, and never
                        against it.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    excused:
                      description: Excused are hashes of the claims that were unhealthy
                        there before, and do not count against the rollout either.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: Name of the member.
                      type: string
                    release:
                      description: Release is what it was given.
                      properties:
                        inputs:
                          description: Inputs names the Secret in hubsync-system with
                            a copy of the revision's inputs, if it has any.
                          type: string
                        revision:
                          description: Revision names the CompositionRevision. It
                            is empty where it is not known what members have, and
                            they keep that.
                          type: string
                      required:
                      - revision
                      type: object
                      x-kubernetes-map-type: atomic
                    restored:
                      description: Restored is true from a restore until the rollout
                        goes on. Meanwhile newer claims count too, as all have been
                        made again.
                      type: boolean
                    since:
                      description: Since is when it was given that. Claims that are
                        newer do not count against the rollout.
                      format: date-time
                      type: string
                    unhealthySince:
                      description: UnhealthySince is set while it is not healthy with
                        that release.
                      format: date-time
                      type: string
                  required:
                  - name
                  - release
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              restored:
                description: Restored is true while the rollout is paused because
                  it was restored, when its claims may not all be back yet.
                type: boolean
              soakingSince:
                description: SoakingSince is from when the present wave has been healthy
                  with the target.
                format: date-time
                type: string
              sourceGeneration:
                description: SourceGeneration is the generation of the source that
                  the hub has last looked at.
                format: int64
                type: integer
              stable:
                description: Stable is what members have until their turn comes.
                properties:
                  inputs:
                    description: Inputs names the Secret in hubsync-system with a
                      copy of the revision's inputs, if it has any.
                    type: string
                  revision:
                    description: Revision names the CompositionRevision. It is empty
                      where it is not known what members have, and they keep that.
                    type: string
                required:
                - revision
                type: object
                x-kubernetes-map-type: atomic
              target:
                description: Target is the release of the source as it is now.
                properties:
                  inputs:
                    description: Inputs names the Secret in hubsync-system with a
                      copy of the revision's inputs, if it has any.
                    type: string
                  revision:
                    description: Revision names the CompositionRevision. It is empty
                      where it is not known what members have, and they keep that.
                    type: string
                required:
                - revision
                type: object
                x-kubernetes-map-type: atomic
              uid:
                description: UID is that of the Rollout for which the hub wrote this.
                  A Rollout with another has been restored.
                type: string
              untried:
                description: |-
                  Untried is true while Stable is only what the source had when the Rollout was made, and has been through no wave.
                  It does not replace anything else that a member has of a claim from before this hub.
                type: boolean
              wave:
                description: Wave counts the waves that have passed.
                format: int32
                type: integer
              waves:
                description: Waves counts the members of each wave that have something
                  of the source.
                items:
                  description: WaveProgress counts one wave's members.
                  properties:
                    healthy:
                      description: Healthy is how many of those are healthy with it.
                      format: int32
                      type: integer
                    members:
                      description: Members is how many it has.
                      format: int32
                      type: integer
                    name:
                      description: Name of the wave.
                      type: string
                    updated:
                      description: Updated is how many of those were given the target.
                      format: int32
                      type: integer
                  required:
                  - healthy
                  - members
                  - name
                  - updated
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            required:
            - phase
            - stable
            - target
            type: object
            x-kubernetes-map-type: atomic
          spec:
            description: RolloutSpec is what people ask of a rollout. "hubsync rollout"
              writes it.
            properties:
              paused:
                description: Paused gives the change to no further member.
                type: boolean
              request:
                description: |-
                  Request is Undo, to put every member back on the release before; Retry, to go on after a halt or a rollback;
                  or Restart, to forget who has what and take the source as it is now through every wave.
                  The hub clears it once it has acted.
                enum:
                - Undo
                - Retry
                - Restart
                type: string
              source:
                description: Source is the Composition or ClusterTemplate.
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
            required:
            - source
            type: object
          status:
            description: Status has the condition Ready, which is true while the rollout
              is complete.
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
                x-kubernetes-list-type: atomic
            type: object
        required:
        - progress
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
