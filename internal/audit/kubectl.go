package audit

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A subject is a workload that commands are written for.
type subject struct {
	plan.Finding
	in *Namespace
}

// podSpec leaves out what admission has added to the pod, if the template is known.
func (s subject) podSpec() corev1.PodSpec {
	if s.Template != nil {
		return s.Template.Spec
	}
	return s.Pod.Spec
}

func (s subject) object() string {
	if s.Workload.Kind == plan.RolloutKind.Kind {
		return "rollouts.argoproj.io/" + s.Workload.Name
	}
	return strings.ToLower(s.Workload.Kind) + "/" + s.Workload.Name
}

// templateOwner is empty where a patch would not reach the pods, or where the template's place is unknown.
func (s subject) templateOwner() string {
	i := slices.IndexFunc(s.in.Rollouts, func(r *plan.Rollout) bool { return r.UID == s.Workload.UID })
	switch {
	case s.Template == nil || s.Workload.Kind == "ReplicaSet":
		return ""
	case i < 0 || s.in.Rollouts[i].Spec.WorkloadRef == nil:
		return s.object()
	case s.in.Rollouts[i].Spec.WorkloadRef.Kind == "Deployment":
		return "deployment/" + s.in.Rollouts[i].Spec.WorkloadRef.Name
	}
	return ""
}

func (s subject) patch(object, patch string) string {
	return s.kubectl("patch", object, "--type=merge", "-p", patch)
}

func (s subject) patchTemplate(patch string) string {
	if owner := s.templateOwner(); owner != "" {
		return s.patch(owner, `{"spec":{"template":`+patch+`}}`)
	}
	return "Merge this into its pod template: " + printable.Text(patch)
}

func (s subject) patchSpec(patch string) string { return s.patchTemplate(`{"spec":` + patch + `}`) }

// unannotate mends the pod itself if its template does not have the annotation.
func (s subject) unannotate(name string) string {
	if s.Template != nil && s.Template.Annotations[name] == "" || s.Workload.Kind == "Pod" {
		return s.kubectl("annotate", "pod/"+s.Pod.Name, name+"-")
	}
	return s.patchTemplate(`{"metadata":{"annotations":{` + encode(name) + `:null}}}`)
}

// optIn takes an opt-out off the workload, its template and the pod, as a label and as an annotation.
func (s subject) optIn(name string) string {
	metadata := `"metadata":{"annotations":{` + encode(name) + `:null},"labels":{` + encode(name) + `:null}}`
	switch onPod := plan.OptOutOn(s.Pod, name) != ""; {
	case onPod && s.Template != nil && plan.OptOutOn(s.Template, name) == "":
		return s.patch("pod/"+s.Pod.Name, "{"+metadata+"}")
	case onPod:
		return s.patchTemplate("{" + metadata + "}")
	}
	return s.patch(s.object(), "{"+metadata+"}")
}

// patchContainer uses a JSON patch, since a merge patch would replace all containers.
func (s subject) patchContainer(index int, field, value string) string {
	owner := s.templateOwner()
	if owner == "" {
		return fmt.Sprintf("Give container %s this: %s: %s", s.podSpec().Containers[index].Name, field, printable.Text(value))
	}
	return s.kubectl("patch", owner, "--type=json", "-p",
		fmt.Sprintf(`[{"op":"add","path":"/spec/template/spec/containers/%d/%s","value":%s}]`, index, field, value))
}

var needsNoQuotes = regexp.MustCompile(`^[\w./=,:@-]+$`)

// kubectl quotes for a POSIX shell. The name of a budget or an owner can hold almost anything.
func (s subject) kubectl(args ...string) string {
	words := append([]string{"kubectl", "-n", s.Workload.Namespace}, args...)
	for i, word := range words {
		if !needsNoQuotes.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(printable.Text(word), "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// encode cannot fail for Kubernetes' own types.
func encode[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
