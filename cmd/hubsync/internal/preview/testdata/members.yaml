apiVersion: hubsync.dev/v1alpha1
kind: MemberCluster
metadata: {name: east, labels: {region: us}}
spec: {mode: Agent}
---
apiVersion: hubsync.dev/v1alpha1
kind: MemberCluster
metadata: {name: west, labels: {region: eu}}
spec: {mode: Agent}
