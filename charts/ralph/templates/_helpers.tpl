{{/* The stem of every name. It leaves room for a component, and for a StatefulSet's revision label. */}}
{{- define "ralph.name" -}}
{{- ternary .Release.Name (printf "%s-ralph" .Release.Name) (contains "ralph" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{/* These three take a list of the root context and a component, which may be empty. */}}
{{- define "ralph.selector" -}}
app.kubernetes.io/name: ralph
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{- define "ralph.labels" -}}
{{ include "ralph.selector" . }}
{{- with first . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
{{- end -}}

{{- define "ralph.metadata" -}}
name: {{ include "ralph.name" (first .) }}{{ with last . }}-{{ . }}{{ end }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "ralph.labels" . | nindent 2 }}
{{- end -}}

{{- define "ralph.secret" -}}
{{- required "set existingSecret to the Secret that holds what `ralph setup --print-env` prints" .Values.existingSecret | quote -}}
{{- end -}}

{{- define "ralph.redisPassword" -}}
valueFrom:
  secretKeyRef:
    name: {{ .Values.redis.existingSecret | default (printf "%s-redis" (include "ralph.name" .)) | quote }}
    key: password
{{- end -}}

{{/* The variables of both roles. It takes the root context and the role's own plain variables; env wins over those. */}}
{{- define "ralph.env" -}}
{{- $root := first . -}}
{{- $plain := merge (dict "RALPH_LISTEN" ":3000") (last .) -}}
{{- with $root.Values.publicURL }}{{ $_ := set $plain "RALPH_PUBLIC_URL" . }}{{ end -}}
{{- range $name, $value := $root.Values.env }}{{ $_ := set $plain $name $value }}{{ end -}}
{{- if $root.Values.redis.enabled -}}
- name: REDIS_PASSWORD
  {{- include "ralph.redisPassword" $root | nindent 2 }}
- name: RALPH_REDIS_URL
  value: redis://:$(REDIS_PASSWORD)@{{ include "ralph.name" $root }}-redis:6379/0
{{- else -}}
- name: RALPH_REDIS_URL
  valueFrom:
    secretKeyRef: {name: {{ include "ralph.secret" $root }}, key: RALPH_REDIS_URL}
{{- end }}
{{- range $name, $value := $plain }}
- name: {{ $name | quote }}
  value: {{ $value | toString | quote }}
{{- end }}
{{- end -}}

{{/* What the pods of both roles share. It takes the root context and the role. */}}
{{- define "ralph.podMetadata" -}}
labels:
  {{- include "ralph.labels" . | nindent 2 }}
{{- with (get (first .).Values (last .)).podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "ralph.pod" -}}
automountServiceAccountToken: false
# Otherwise Kubernetes adds variables named after the Services, among Ralph's own.
enableServiceLinks: false
securityContext:
  {{- toYaml (first .).Values.podSecurityContext | nindent 2 }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (get (first .).Values (last .)) "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "ralph.container" -}}
{{- $values := (first .).Values -}}
name: {{ last . }}
image: "{{ $values.image.repository }}:{{ $values.image.tag | default (first .).Chart.AppVersion }}"
imagePullPolicy: {{ $values.image.pullPolicy }}
args: [serve, --role, {{ last . }}]
ports:
  - {name: http, containerPort: 3000}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 3
{{- $security := deepCopy $values.securityContext }}
{{- if and (eq (last .) "worker") (eq $values.worker.network.mode "allowlist") }}
{{- range $key, $value := $values.worker.network.securityContext }}{{ $_ := set $security $key $value }}{{ end }}
{{- end }}
securityContext:
  {{- toYaml $security | nindent 2 }}
resources:
  {{- toYaml (get $values (last .)).resources | nindent 2 }}
{{- end -}}
