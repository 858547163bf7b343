package audit

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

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
	case s.Template == nil:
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

// patchTemplate is empty unless the new pods may come before the old ones stop, and have a place beside them that is
// nobody else's. In the middle of an update, the finding may be of a template that has been mended already.
func (s subject) patchTemplate(kind, patch string) string {
	revisions := slices.DeleteFunc(slices.Clone(s.in.ReplicaSets), func(set *appsv1.ReplicaSet) bool {
		return !metav1.IsControlledBy(set, s.controller)
	})
	lacksPlace := slices.ContainsFunc([]plan.HindranceKind{
		plan.Preempts, plan.NoRoom, plan.FullQuota, plan.HostPort, plan.AntiAffinity,
	}, (*hazards)(&s.Hindrances).has)
	if owner := s.templateOwner(); owner != "" && s.Strategy.MaxSurge > 0 && len(revisions) == 1 && !lacksPlace {
		return s.kubectl("patch", owner, "--type="+kind, "-p", patch)
	}
	return ""
}

func (s subject) patchSpec(patch string) string {
	return s.patchTemplate("merge", `{"spec":{"template":{"spec":`+patch+`}}}`)
}

// patchContainer uses a JSON patch, since a merge patch would replace all containers.
func (s subject) patchContainer(index int, field, value string) string {
	return s.patchTemplate("json",
		fmt.Sprintf(`[{"op":"add","path":"/spec/template/spec/containers/%d/%s","value":%s}]`, index, field, value))
}

// unmark takes a label or an annotation off the template, or else the workload. One that only the pod has is the
// program's own word, and is left.
func (s subject) unmark(name string) string {
	metadata := `{"metadata":{"annotations":{` + encode(name) + `:null},"labels":{` + encode(name) + `:null}}}`
	has := func(o metav1.Object) bool { return o.GetAnnotations()[name]+o.GetLabels()[name] != "" }
	switch {
	case s.Template != nil && has(s.Template):
		return s.patchTemplate("merge", `{"spec":{"template":`+metadata+`}}`)
	case has(s.controller):
		return s.patch(s.object(), metadata)
	}
	return ""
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
