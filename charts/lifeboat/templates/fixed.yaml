{{- /* make reference writes these files from what the commands print. */ -}}
{{- if .Values.admissionPolicy }}
{{ .Files.Get "files/admission-policy.yaml" }}
{{- end }}
{{- if .Values.functions.enabled }}
{{ .Files.Get "files/role.yaml" }}
{{- end }}
{{- if and .Values.functions.enabled .Values.functions.serviceAccount }}
{{ .Files.Get "files/service-account.yaml" }}
{{- end }}
{{- if .Values.serve.enabled }}
{{ .Files.Get "files/serve.yaml" }}
{{- end }}
