# A placeholder. Make the real one with: kubectl -n hubsync-system create secret docker-registry registry-credentials ...
apiVersion: v1
kind: Secret
metadata:
  name: registry-credentials
  namespace: hubsync-system
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{"registry.example.org":{"username":"puller","password":"placeholder"}}}'
