{{- $self := list . "worker" -}}
{{- $worker := .Values.worker -}}
{{- $most := ternary $worker.autoscaling.maxReplicas $worker.replicas $worker.autoscaling.enabled | max 1 -}}
{{- $settings := dict
  "RALPH_DATA_DIR" "/var/lib/ralph/data"
  "RALPH_CACHE_LIMIT_GB" $worker.cacheLimitGB
  "RALPH_CONCURRENCY" $worker.concurrency
  "RALPH_DRAIN_GRACE" (printf "%ds" (int $worker.drainSeconds))
  "RALPH_GITHUB_WRITES_PER_MINUTE" (div $worker.githubWritesPerMinute $most | max 1) -}}
{{- if eq $worker.network.mode "allowlist" }}{{ $_ := set $settings "RALPH_NETWORK" "allowlist" }}{{ end -}}
{{- with $worker.network.allow }}{{ $_ := set $settings "RALPH_NETWORK_ALLOW" (join "," .) }}{{ end -}}
{{- with $worker.memoryLimitMB }}{{ $_ := set $settings "RALPH_MEMORY_LIMIT_MB" (int .) }}{{ end -}}
{{- with $worker.processLimit }}{{ $_ := set $settings "RALPH_PROCESS_LIMIT" (int .) }}{{ end -}}
{{- if hasKey .Values.env "RALPH_NETWORK" }}
{{- fail "set worker.network.mode, not env.RALPH_NETWORK, so that the pod may make the namespaces that it needs" }}
{{- end -}}
{{- if hasKey .Values.env "RALPH_DRAIN_GRACE" }}
{{- fail "set worker.drainSeconds, not env.RALPH_DRAIN_GRACE, so that the pod's grace period fits the drain" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ralph.metadata" $self | nindent 2 }}
spec:
  {{- if not $worker.autoscaling.enabled }}
  replicas: {{ $worker.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "ralph.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- include "ralph.podMetadata" $self | nindent 6 }}
    spec:
      {{- include "ralph.pod" $self | nindent 6 }}
      # The drain, 35 s to hand runs back, and a margin.
      terminationGracePeriodSeconds: {{ add $worker.drainSeconds 40 }}
      containers:
        - {{ include "ralph.container" $self | indent 10 | trim }}
          envFrom:
            - secretRef: {name: {{ include "ralph.secret" . }}}
          env:
            {{- include "ralph.env" (list . $settings) | nindent 12 }}
            {{- with $worker.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ralph}
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            {{- with $worker.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {sizeLimit: {{ $worker.dataSize }}}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
        {{- with $worker.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if $worker.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "ralph.metadata" $self | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "ralph.name" . }}-worker}
  minReplicas: {{ $worker.autoscaling.minReplicas }}
  maxReplicas: {{ $worker.autoscaling.maxReplicas }}
  metrics:
    {{- toYaml $worker.autoscaling.metrics | nindent 4 }}
  # Removing a worker costs its sessions in flight, so go down slowly.
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies:
        - {type: Pods, value: 1, periodSeconds: 600}
{{- end }}
