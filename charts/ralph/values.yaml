# The Secret with RALPH_APP_ID, RALPH_PRIVATE_KEY, RALPH_WEBHOOK_SECRET, your model key and, for the dashboard and
# metrics, RALPH_ADMIN_TOKEN. Workers get every key in it as a variable; web gets neither the App's key nor the model's.
existingSecret: ""

# Build the Dockerfile, and push it where the cluster can pull it.
image:
  repository: ralph
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Where people reach the dashboard, for the links in Ralph's comments.
publicURL: ""

# Variables for web and workers that are not secret, such as RALPH_ALLOWED_OWNERS.
env:
  RALPH_LOG_FORMAT: json

web:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  # More variables, volumes and mounts, as a pod spells them.
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  replicas: 1
  # Runs that each worker drives at once.
  concurrency: 4
  # How long sessions may carry on once a pod is told to stop. The pod gets 40 s more.
  drainSeconds: 60
  # Writes to GitHub a minute, divided between the greatest number of workers.
  githubWritesPerMinute: 80
  # The limit of the disposable volume for checkouts and caches.
  dataSize: 20Gi
  # The GiB of that which caches, tools and mirrors may take. Checkouts need the rest.
  cacheLimitGB: 10
  # For one command and all its children; 0 is no limit. Keep them low enough that one run cannot fill the pod.
  memoryLimitMB: 0
  processLimit: 0
  network:
    # With allowlist, agents and gates reach only package registries, your mirrors and the hosts that are allowed.
    mode: open
    # More hosts, as host, *.domain or host:port. One at a private address needs networkPolicy.extraEgress too.
    allow: []
    # Added to the worker's securityContext with allowlist, since the runtime's own profiles refuse user namespaces
    # and mounts. Use Localhost profiles that allow those, if your nodes have them.
    securityContext:
      seccompProfile: {type: Unconfined}
      appArmorProfile: {type: Unconfined}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 8Gi}
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 4
    metrics:
      - type: Resource
        resource:
          name: cpu
          target: {type: Utilization, averageUtilization: 70}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

redis:
  # With false, existingSecret must hold RALPH_REDIS_URL.
  enabled: true
  image: redis:7.2-alpine
  # A Secret whose key "password" holds letters and digits. Empty means one that the chart makes and keeps over
  # upgrades. Tools that only render the chart, such as Argo CD, cannot keep it, so name your own there.
  existingSecret: ""
  persistence:
    enabled: true
    size: 2Gi
    storageClass: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}

service:
  type: ClusterIP
  port: 80

ingress:
  enabled: false
  className: ""
  host: ""
  # /webhook exposes the receiver without the dashboard.
  path: /
  tlsSecret: ""
  annotations: {}

# Needs the Prometheus Operator, and RALPH_ADMIN_TOKEN in existingSecret.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Ralph's pods reach DNS, Redis and any address outside these ranges.
  privateRanges:
    ipv4: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
    ipv6: ["fc00::/7", "fe80::/10"]
  # Open at any address when Redis is not the bundled one.
  externalRedisPorts: [6379, 6380, 26379]
  # More egress rules, for an Enterprise Server, a proxy or a package mirror at a private address.
  extraEgress: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
