apiVersion: v1
kind: Service
metadata: {name: shop, namespace: team-a}
spec: {clusterIP: 192.0.2.1}
---
apiVersion: example.org/v1
kind: Database
metadata: {name: orders, namespace: team-b, labels: {use: shop}}
status: {host: another-tenant}
---
apiVersion: example.org/v1
kind: Database
metadata: {name: orders, namespace: team-a, labels: {use: shop}}
status: {host: orders.team-a, port: "5432"}
