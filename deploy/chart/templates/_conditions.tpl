{{/* The parts of the match conditions that values decide. A test compares them with the server's conditions.rs. */}}
{{- define "depgate.celList" -}}
{{- $items := list }}
{{- range . }}{{ $items = append $items (printf "'%s'" (trim .)) }}{{ end -}}
[{{ join ", " $items }}]
{{- end }}

{{- define "depgate.inNamespaces" -}}
request.?namespace.orValue('') in {{ include "depgate.celList" . }}
{{- end }}

{{/* One more alternative for each rule, about the variable that `object` names. */}}
{{- define "depgate.rules" -}}
{{- $kind := "request.kind.kind.lowerAscii()" }}
{{- $group := "(request.kind.group == '' ? 'core' : request.kind.group)" }}
{{- range .rules }}
  {{- $kinds := include "depgate.celList" .match.kinds | lower }}
  {{- $tests := list (printf "(%s in %s || %s + '.' + %s in %s)" $kind $kinds $kind $group $kinds) }}
  {{- with .match.namespaces }}{{ $tests = append $tests (include "depgate.inNamespaces" .) }}{{ end }}
  {{- range regexFindAll `[^,(\s][^,(]*(\([^)]*\))?` (.match.selector | default "") -1 }}
    {{- $values := list }}
    {{- if contains "(" . }}{{ $values = regexFind `\(.*\)` . | trimAll "()" | splitList "," }}
    {{- else if contains "=" . }}{{ $values = splitList "=" . | last | list }}
    {{- end }}
    {{- $test := ternary "hasValue()" (printf "orValue('?') in %s" (include "depgate.celList" $values)) (empty $values) }}
    {{- $not := ternary "!" "" (regexMatch `(?i)!|\snotin\s*\(` .) }}
    {{- $key := regexFind `[A-Za-z0-9][A-Za-z0-9./_-]*` . }}
    {{- $tests = append $tests (printf "%s(%s.metadata.?labels[?'%s'].%s)" $not $.object $key $test) }}
  {{- end }}
  {{- printf " || (%s)" (join " && " $tests) }}
{{- end }}
{{- end }}
