apiVersion: hubsync.dev/v1alpha1
kind: Composition
metadata:
  name: database
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XDatabase}
  generated:
  - name: password
  resources:
  - name: credentials
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${claim.name}-db
      stringData:
        POSTGRES_USER: app
        POSTGRES_PASSWORD: ${generated.password}
  - name: service
    template:
      apiVersion: v1
      kind: Service
      metadata:
        name: ${claim.name}-db
      spec:
        clusterIP: None
        selector:
          example.org/database: ${claim.name}
        ports:
        - {name: postgres, port: 5432}
  - name: server
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: ${claim.name}-db
      spec:
        serviceName: ${resources.service.metadata.name}
        replicas: 1
        selector:
          matchLabels:
            example.org/database: ${claim.name}
        template:
          metadata:
            labels:
              example.org/database: ${claim.name}
          spec:
            containers:
            - name: postgres
              image: ${spec.image}
              env:
              - {name: PGDATA, value: /data/postgres}
              envFrom:
              - secretRef:
                  name: ${resources.credentials.metadata.name}
              readinessProbe:
                exec:
                  command: [pg_isready, --host=127.0.0.1, --username=app]
              volumeMounts:
              - {name: data, mountPath: /data}
        volumeClaimTemplates:
        - metadata: {name: data}
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests:
                storage: ${spec.storage}
  status:
    host: ${resources.service.metadata.name}.${claim.namespace}.svc
    secretName: ${resources.credentials.metadata.name}
  connectionDetails:
    host: ${resources.service.metadata.name}.${claim.namespace}.svc
    port: "5432"
    username: app
    password: ${generated.password}
