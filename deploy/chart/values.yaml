# What to install: hub or agent. A cluster that is both takes two releases.
component: hub

# The image that "make image" builds, at the place you pushed it to.
image: hubsync:dev
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Further flags and environment variables, such as --log-level=debug or HTTPS_PROXY.
extraArgs: []
env: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

hub:
  # Marks everything that this hub puts on members. Never change it: another name is another hub.
  name: hub
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
  # Namespaces whose Cluster API Clusters, and whose ClusterProfiles, become members. The hub gets the rights that this takes.
  # Whoever can write those there can add a member, and receive what is placed on it.
  discoverClusterAPI: []
  discoverClusterProfiles: []

agent:
  # The ClusterRole with which the agent applies manifests.
  clusterRole: cluster-admin
  replicas: 1
  resources:
    requests: {cpu: 20m, memory: 64Mi}

# With Helm only. Each is off unless it is set.
# monitoring:
#   podMonitor: true  # for the Prometheus Operator
#   rules: true       # a PrometheusRule with the alerts of monitoring/rules.yaml, on the hub
#   dashboard: true   # a ConfigMap for Grafana's sidecar, on the hub
#   labels: {release: prometheus}
