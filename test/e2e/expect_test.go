package e2e

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// expectNoTrace ends every test: no pod is left released, and lifeboat has written no Deployment, autoscaler or budget.
func (s *scene) expectNoTrace() {
	ctx, all := context.WithoutCancel(s.t.Context()), metav1.ListOptions{}
	pods, err := s.Client.CoreV1().Pods(s.Name).List(ctx, all)
	s.must(err)
	for _, pod := range pods.Items {
		if pod.Annotations["lifeboat/released"]+pod.Annotations[withdrawnAnnotation] != "" && pod.DeletionTimestamp == nil {
			s.t.Errorf("pod %s was left released or withdrawn, or marked so", pod.Name)
		}
	}
	deployments, err := s.Client.AppsV1().Deployments(s.Name).List(ctx, all)
	s.must(err)
	for _, d := range deployments.Items {
		s.expectUnwritten(d.ObjectMeta)
		// A write through the scale subresource leaves no entry of its own.
		if want := 1 + s.edits[d.Name]; d.Generation != want {
			s.t.Errorf("Deployment %s is at generation %d, want %d", d.Name, d.Generation, want)
		}
	}
	autoscalers, err := s.Client.AutoscalingV2().HorizontalPodAutoscalers(s.Name).List(ctx, all)
	s.must(err)
	for _, autoscaler := range autoscalers.Items {
		s.expectUnwritten(autoscaler.ObjectMeta)
	}
	budgets, err := s.Client.PolicyV1().PodDisruptionBudgets(s.Name).List(ctx, all)
	s.must(err)
	for _, budget := range budgets.Items {
		s.expectUnwritten(budget.ObjectMeta)
	}
}

func (s *scene) expectUnwritten(object metav1.ObjectMeta) {
	s.t.Helper()
	if lab.WrittenByLifeboat(&object) {
		s.t.Errorf("lifeboat has written %s", object.Name)
	}
}

// expectGraceful waits for the dust to settle, and checks what every drain must leave behind.
func (s *scene) expectGraceful() witness.Report {
	s.t.Helper()
	s.must(s.AwaitWhole(s.t.Context()))
	report := s.report()
	if len(report.Killed) > 0 {
		s.t.Errorf("pods were still running when their machine went: %v", report.Killed)
	}
	for _, lane := range []lab.Queue{s.Jobs, s.NormalJobs} {
		if dead := s.Cloud.Queue(lane.DeadLetters).Bodies; len(dead) > 0 {
			s.t.Errorf("jobs were dead-lettered: %v", dead)
		}
	}
	return report
}

func (s *scene) expectNoDip() witness.Report {
	s.t.Helper()
	report := s.expectGraceful()
	if len(report.Dips)+len(report.Outages)+len(report.EndpointDips) > 0 {
		s.t.Errorf("dips: %v, outages: %v, lost endpoints: %v", report.Dips, report.Outages, report.EndpointDips)
	}
	return report
}

// expectUntouched checks that lifeboat wrote nothing to an instance's node, pods or lifecycle actions.
func (s *scene) expectUntouched(instance string) {
	s.t.Helper()
	node, pods := s.node(instance), s.podsOn(instance)
	s.expectUnwritten(node.ObjectMeta)
	for _, pod := range pods {
		s.expectUnwritten(pod.ObjectMeta)
		if !witness.Serves(&pod) {
			s.t.Errorf("pod %s does not serve", pod.Name)
		}
	}
	if node.Spec.Unschedulable {
		s.t.Errorf("node %s is cordoned", node.Name)
	}
	for _, action := range s.Cloud.Instance(instance).Actions {
		if action.Result != "" || len(action.Heartbeats) > 0 {
			s.t.Errorf("hook %s of %s was answered: %+v", action.Hook.Name, instance, action)
		}
	}
	if dips := s.report().Dips; len(dips) > 0 {
		s.t.Errorf("dips: %v", dips)
	}
}

// expectOnlyCordon checks that kubectl uncordon would restore the nodes.
func (s *scene) expectOnlyCordon(instances ...string) {
	s.t.Helper()
	for _, instance := range instances {
		if node := s.node(instance); !node.Spec.Unschedulable || lab.MarksOf(node) != nil {
			s.t.Errorf("node %s: cordoned is %v, and its marks are %v", node.Name, node.Spec.Unschedulable, lab.MarksOf(node))
		}
	}
}

// stopsOf lists when a workload's pods were told to stop.
func stopsOf(report witness.Report, workload string) []witness.Stop {
	return slices.DeleteFunc(slices.Clone(report.Stops), func(stop witness.Stop) bool {
		return stop.Pod.Labels["app"] != workload
	})
}

// awaitEvent waits for one of lifeboat's Events, on a node or on any of the site's pods.
func (s *scene) awaitEvent(node, reason, text string) {
	s.t.Helper()
	namespace, selector := s.Name, "source=lifeboat,reason="+reason
	if node != "" {
		namespace, selector = metav1.NamespaceDefault, selector+",involvedObject.name="+node
	}
	s.await("an Event "+reason+" that says "+text, func() bool {
		events, err := s.Client.CoreV1().Events(namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: selector})
		s.must(err)
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) })
	})
}
