# For a parent chart's `condition: celld-operator.enabled`. This chart does not read it.
enabled: true
# Objects are named RELEASE-NAME, or by fullnameOverride. Neither changes the label app.kubernetes.io/name, by which
# fleets admit the operator.
nameOverride: ""
fullnameOverride: ""
# Labels for every object and Pod. They cannot replace the chart's own.
commonLabels: {}

# One replica leads, and every replica serves the webhook.
replicaCount: 2

image:
  # Required. `make image` builds one; docs/getting-started.md shows how to push it.
  repository: ""
  # Empty means the chart's appVersion. Quote a tag such as "1.10" or "0123", which YAML would change.
  tag: ""
  # Overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For the operator's own image.
imagePullSecrets: []

# Set this to confirm that the cluster's CNI enforces NetworkPolicy. No fleet is provisioned without it.
networkPolicyEnforced: false
# The namespaces that may have fleets. They must exist.
fleetNamespaces: []
# Grants the same in every namespace, in place of fleetNamespaces.
allNamespaces: false
# Ignores every namespace but fleetNamespaces, so that several releases can divide a cluster.
onlyFleetNamespaces: false
# How long a member must be down before its disk can be replaced. Keep it at 7m or more.
memberReplacementDelay: 10m
# Lets fleets in Automatic mode remove members.
automaticScaleIn: false
# IPv4 or IPv6: the family of a Pod's first address. Empty means that of the operator's own Pod.
ipFamily: ""
# Lets Bucket members start where the Pod range is outside RFC 1918 and 100.64.0.0/10, which celld takes for public.
publicPodAddresses: false
# error, warn, info or debug.
logLevel: info
# Logs the record of every decision. Records hold the env values of fleets.
logDecisions: false

# The operator's configuration: plugins, bindings, rollout and the rest. A change does not restart the operator.
# `celld-operator plugin list` shows the policies that need nothing but an entry here.
policies: {}
# Added to policies.registries: for each host, its ca as PEM, plainHttp, mirrors or timeout.
registries: {}
# Added to policies.pullSecrets: Secrets in the release's namespace, for pulling plugins.
pluginPullSecrets: []

crds:
  # If false, you apply crds/ yourself.
  enabled: true

rbac:
  # Adds fleets and previews to the roles view, edit and admin. docs/security.md lists what each role gains.
  aggregateClusterRoles: true

# A NetworkPolicy for the operator's own ports. It does not limit egress.
networkPolicy:
  enabled: false
  # Who may call the webhook, as NetworkPolicy peers. Empty means anyone, since only you know the API server's addresses.
  webhookFrom: []
  # Who may read the metrics. The default is every Pod, and empty means no one.
  metricsFrom:
    - namespaceSelector: {}

# For a cluster whose API server cannot reach Pods, such as EKS with an overlay network. Fleets then no longer recognize
# the operator, so it cannot read their load or their application's version. See docs/operations.md.
hostNetwork: false
# The port of the probes. With hostNetwork, this and the ports of the webhook and the metrics must be free on the nodes.
healthPort: 8082

# Has the API server serve the operator's Lease ahead of its other requests.
flowSchema:
  enabled: true

webhook:
  enabled: true
  port: 9443
  # self-managed, cert-manager or secret.
  certMode: self-managed
  # With certMode secret: a Secret with tls.crt, tls.key and ca.crt.
  secretName: ""
  # With certMode cert-manager: the issuer's name, kind and group. Empty means a self-signed one.
  issuerRef: {}

# Lets previews sleep, and wakes them on request.
router:
  enabled: false
  # The namespaces that have pools. Empty means fleetNamespaces.
  namespaces: []
  # Required: the namespaces of the pools' routing.source. The router refuses callers from any other.
  sourceNamespaces: []
  replicaCount: 2
  # How long the router holds a request while its preview wakes.
  wakeTimeout: 2m
  # How many requests one replica holds at once, over all previews.
  maxHeldRequests: 1000
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
    limits:
      memory: 128Mi
  # If empty, the router uses the operator's priorityClassName, nodeSelector and tolerations.
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # A constraint with no labelSelector gets the router's.
  topologySpreadConstraints: []

metrics:
  enabled: false
  port: 8084
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
    # Where your team reads docs/runbook.md. Each alert links to its section there.
    runbookUrl: docs/runbook.md
  dashboard:
    enabled: false
    # Grafana's sidecar finds the ConfigMap by these.
    labels:
      grafana_dashboard: "1"

serviceAccount:
  # If false, name must be an existing ServiceAccount in the release's namespace. The chart still binds its roles.
  create: true
  # Empty means the name of the Deployment. Give `plan` this name as --operator-service-account.
  name: ""
  annotations: {}
# Annotations and labels for the operator's Pods.
podAnnotations: {}
podLabels: {}
# Further variables, such as HTTPS_PROXY and NO_PROXY.
env: []
envFrom: []
# Further flags. They come last, so they override the chart's.
extraArgs: []
# For example, for the files that prometheus.caFile and prometheus.tokenFile name.
extraVolumes: []
extraVolumeMounts: []
# Both security contexts also apply to the router. Set a key to null to remove it.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
# A budget exists only with two or more replicas. If you set neither bound, one replica may be down.
podDisruptionBudget:
  enabled: true
  # minAvailable: 1
  # maxUnavailable: 1
priorityClassName: ""
resources:
  # These fit 1,000 idle fleets.
  requests:
    cpu: 100m
    memory: 160Mi
  # The memory budget of plugins is derived from this limit.
  limits:
    memory: 512Mi
nodeSelector: {}
tolerations: []
# Empty means that replicas prefer different nodes.
affinity: {}
# A constraint with no labelSelector gets the operator's.
topologySpreadConstraints: []

# Accepted and ignored.
launcherImage: ""
