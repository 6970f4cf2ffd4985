# A ConfigMap is all that this makes, so a claim becomes Ready on clusters that run no pods.
apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata:
  name: greeting
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XGreeting}
  resources:
  - name: words
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${claim.name}
        namespace: ${claim.namespace}
      data: ${spec.words}
  status:
    message: ${resources.words.metadata.name} is on ${cluster.name}
