{{- if .Values.serve.enabled }}
{{- $port := int (.Values.port | default (ternary 10270 10250 .Values.hostNetwork)) }}
{{- $metricsPort := int (.Values.metricsPort | default (ternary 10271 8080 .Values.hostNetwork)) }}
{{- if and .Values.hostNetwork (eq $port 10250) }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: choose another, or leave it out" }}
{{- end }}
{{- $image := required "set image.repository: `make image IMAGE=NAME` builds and pushes one" .Values.image.repository }}
{{- if regexMatch "[:@][^/]*$" $image }}
{{- fail "image.repository ends in a tag or a digest: give that as image.tag or image.digest" }}
{{- else if .Values.image.digest }}
{{- $image = printf "%s@%s" $image .Values.image.digest }}
{{- else }}
{{- $image = printf "%s:%s" $image (.Values.image.tag | default .Chart.AppVersion | toJson | trimAll "\"") }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lifeboat-serve
  namespace: kube-system
  labels:
    app.kubernetes.io/name: lifeboat-serve
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: lifeboat-serve
  {{- if .Values.hostNetwork }}
  {{- /* A new pod may need the ports of an old one. */}}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  {{- end }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lifeboat-serve
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: lifeboat-serve
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "imagePullSecrets" "hostNetwork" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: lifeboat-serve
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lifeboat
          image: {{ quote $image }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - serve
            - --listen=:{{ $port }}
            - --metrics-listen=:{{ $metricsPort }}
            - --surge-timeout={{ .Values.surgeTimeout }}
            {{- if not (has (toString .Values.withdrawDelay) (list "" "<nil>")) }}
            - --withdraw-delay={{ .Values.withdrawDelay }}
            {{- end }}
            {{- if .Values.observe }}
            - --observe
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $port }}}
            - {name: metrics, containerPort: {{ $metricsPort }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
