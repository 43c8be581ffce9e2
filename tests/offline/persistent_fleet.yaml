- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: &metadata
    name: shop
    namespace: fleets
    labels: &label {celld.eric.dev/fleet-uid: UID}
  spec:
    podSelector: &members {matchLabels: *label}
    policyTypes: [Ingress, Egress]
    ingress:
      - from:
          - podSelector: *members
          - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: celld-system}}
            podSelector: {matchLabels: {app.kubernetes.io/name: celld-operator}}
        ports: [{protocol: TCP, port: 8081}]
      - from: [{podSelector: {matchLabels: {celld.eric.dev/client-of: shop}}}]
        ports: [{protocol: TCP, port: 8080}]
    egress:
      - to: [{podSelector: *members}]
        ports: [{protocol: TCP, port: 8081}]
      - to:
          - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
            podSelector: {matchLabels: {k8s-app: kube-dns}}
          - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
            podSelector: {matchLabels: {k8s-app: node-local-dns}}
          - ipBlock: {cidr: 10.0.0.0/8}
          - ipBlock: {cidr: 172.16.0.0/12}
          - ipBlock: {cidr: 192.168.0.0/16}
          - ipBlock: {cidr: 100.64.0.0/11}
          - ipBlock: {cidr: 34.118.224.10/32}
          - ipBlock: {cidr: 169.254.20.10/32}
          - ipBlock: {cidr: 169.254.25.10/32}
        ports: [{protocol: TCP, port: 53}, {protocol: UDP, port: 53}]
      - ports: [{protocol: TCP, port: 443}]
      - to: [{ipBlock: {cidr: 169.254.170.23/32}}]
        ports: [{protocol: TCP, port: 80}]
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: *metadata
  spec: {maxUnavailable: 1, selector: *members}
- apiVersion: v1
  kind: Service
  metadata: *metadata
  spec:
    type: ClusterIP
    selector: *label
    ports: [{name: application, port: 8080, targetPort: 8080}]
- apiVersion: v1
  kind: Service
  metadata: {name: shop-peers, namespace: fleets, labels: *label}
  spec:
    type: ClusterIP
    clusterIP: None
    publishNotReadyAddresses: true
    selector: *label
    ports: [{name: peer, port: 8081, targetPort: 8081, appProtocol: tcp}]
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: *metadata
  spec:
    replicas: 3
    selector: *members
    serviceName: shop-peers
    podManagementPolicy: Parallel
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
    volumeClaimTemplates:
      - metadata:
          name: data
          labels: *label
          annotations: {celld.eric.dev/storage-reservation: s3-ca52cbf21422c096a65be19869626c0a7d1c40426ee53c07a1282fc7}
        spec:
          accessModes: [ReadWriteOncePod]
          storageClassName: celld-disks
          resources: {requests: {storage: 10Gi}}
    template:
      metadata: {labels: *label}
      spec:
        serviceAccountName: celld
        automountServiceAccountToken: false
        terminationGracePeriodSeconds: 30
        securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b, us-east-1c]}
                    - {key: kubernetes.io/os, operator: In, values: [linux]}
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *members, topologyKey: kubernetes.io/hostname}]
        topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            labelSelector: *members
            nodeAffinityPolicy: Honor
            nodeTaintsPolicy: Honor
            whenUnsatisfiable: DoNotSchedule
            minDomains: 3
        containers:
          - name: celld
            image: registry.example.com/celld@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
            imagePullPolicy: IfNotPresent
            ports: [{name: application, containerPort: 8080}, {name: peer, containerPort: 8081}]
            readinessProbe:
              httpGet: {path: /.well-known/celld/health, port: 8080}
              periodSeconds: 2
              timeoutSeconds: 1
              failureThreshold: 3
              successThreshold: 1
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
            volumeMounts: [{name: data, mountPath: /work}]
            env:
              - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              - {name: CELLD_NODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              - {name: CELLD_ADVERTISE, value: "$(CELLD_NODE).shop-peers.fleets.svc:8081"}
              - {name: CELLD_BUCKET, value: "s3://legacy-bucket"}
              - {name: AWS_REGION, value: us-east-1}
              - {name: CELLD_DURABILITY, value: fleet}
              - {name: CELLD_ADDR, value: "0.0.0.0:8080"}
              - {name: CELLD_INTERNAL_ADDR, value: "0.0.0.0:8081"}
              - {name: CELLD_WATCH, value: /work}
              - {name: CELLD_TTL_MS, value: "10000"}
              - {name: CELLD_SHUTDOWN_TOTAL_MS, value: "20000"}
              - {name: CELLD_TOKIO_THREADS, value: "2"}
