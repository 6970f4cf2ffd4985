apiVersion: hubsync.dev/v1alpha1
kind: ClaimDefinition
metadata:
  name: xgreetings.example.org
spec:
  group: example.org
  names: {kind: XGreeting, plural: xgreetings}
  claimNames: {kind: Greeting, plural: greetings}
  defaultCompositionRef: {name: greeting}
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
            required: [words]
            properties:
              words:
                description: The greeting in each language.
                type: object
                additionalProperties: {type: string}
          status:
            type: object
            properties:
              message: {type: string}
