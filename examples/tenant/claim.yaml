apiVersion: example.org/v1
kind: Tenant
metadata:
  name: payments
  namespace: default
spec:
  size: small
  users:
  - {name: lead@example.org, role: admin}
  - {name: auditor@example.org}
