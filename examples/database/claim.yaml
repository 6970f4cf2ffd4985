apiVersion: example.org/v1
kind: Database
metadata:
  name: orders
  namespace: default
spec:
  storage: 20Gi
  writeConnectionSecretToRef: {name: orders-connection}
