apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: hubsync-system}
stringData: {token: example}
