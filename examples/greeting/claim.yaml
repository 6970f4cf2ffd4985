# The namespace team-a comes to the members from ../baseline.
apiVersion: example.org/v1
kind: Greeting
metadata:
  name: hello
  namespace: team-a
spec:
  words: {en: Hello, fr: Bonjour}
  placement:
    clusterSelector: {}
