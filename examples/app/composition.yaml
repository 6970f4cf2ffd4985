apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata:
  name: app
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
  resources:
  - name: deployment
    # The first number of replicas is ours. From then on it is the autoscaler's.
    ignoreFields:
    - path: spec.replicas
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${claim.name}
      spec:
        replicas: ${spec.minReplicas}
        selector:
          matchLabels:
            example.org/app: ${claim.name}
        template:
          metadata:
            labels:
              example.org/app: ${claim.name}
          spec:
            containers:
            - name: app
              image: ${spec.image}
              env:
              - name: POSTGRES_HOST
                value: ${spec.databaseHost}
              envFrom:
              - secretRef:
                  name: ${references.database.status.secretName}
              resources:
                requests: {cpu: 100m}
  - name: autoscaler
    template:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata:
        name: ${claim.name}
      spec:
        scaleTargetRef:
          apiVersion: apps/v1
          kind: Deployment
          name: ${resources.deployment.metadata.name}
        minReplicas: ${spec.minReplicas}
        maxReplicas: ${spec.maxReplicas}
        metrics:
        - type: Resource
          resource:
            name: cpu
            target: {type: Utilization, averageUtilization: 70}
  status:
    replicas: ${resources.deployment.spec.replicas}
