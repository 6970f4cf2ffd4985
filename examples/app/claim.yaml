apiVersion: example.org/v1
kind: App
metadata:
  name: checkout
  namespace: default
spec:
  image: registry.example.org/checkout:2.0
  databaseRef: {name: orders}
