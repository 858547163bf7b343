package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// floor is the time for one pod to start, and one to stop.
const floor = 4 * time.Second

// withdrawDelay is the default for a pod that only a Service selects.
const withdrawDelay = 3 * time.Second

const spotNamespace = "spot"

// Work is a cluster to drain. It has as many spare nodes as leaving ones.
type work struct {
	name  string
	nodes int
	// namespaces, if set, share the nodes out between them. Kubernetes is made for at most 3,000 pods in one.
	namespaces int
	// These are Deployments for each node: of one replica, and of three, every other one with a budget.
	singles, triples int
	// bystanders are pods of other namespaces, on the spare nodes.
	bystanders int
	// unlabelled puts them in the workloads' namespace instead. No pod then has an "app" label, and every other
	// Deployment has no label of its own.
	unlabelled bool
	// spotAfter, if set, adds one more node, which the functions hear is reclaimed so long after the start.
	spotAfter time.Duration
	latency   time.Duration
	// throttled holds the controller manager to its default rate, and makes one pod in fifty critical.
	throttled bool
	// exposed gives each Deployment a Service.
	exposed bool
}

var fleet = work{name: "fleet", nodes: 50, singles: 4, triples: 2}

func (w work) with(name string, change func(*work)) work {
	w.name = name
	change(&w)
	return w
}

func (w work) pods() int { return w.nodes * (w.singles + 3*w.triples) }

func (w work) workloads(namespace string, nodes int) (all []lab.Workload) {
	for i := range nodes * w.singles {
		all = append(all, lab.Workload{Name: fmt.Sprint(namespace, "-single-", i), Adjust: func(spec *appsv1.DeploymentSpec) {
			if w.singles == 1 {
				// No two of these fit on a node.
				spec.Template.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("5")
			}
			if w.throttled && i%20 == 0 {
				spec.Template.Spec.PriorityClassName = "system-cluster-critical"
			}
		}})
	}
	for i := range nodes * w.triples {
		budgets := []*policyv1.PodDisruptionBudgetSpec{nil, {MaxUnavailable: new(intstr.FromInt32(1))}}
		all = append(all, lab.Workload{Name: fmt.Sprint(namespace, "-triple-", i), Replicas: 3, Budget: budgets[i%2]})
	}
	for i := 0; w.unlabelled && i < len(all); i++ {
		all[i].Labels, all[i].Unlabelled = ownLabels(all[i].Name), i%2 == 0
	}
	return all
}

func ownLabels(service string) map[string]string {
	return map[string]string{"env": "production", "service": service, "team": "shop"}
}

// addSpotNode comes first, so that its pods have no other node to start on.
func (w work) addSpotNode(ctx context.Context, site *lab.Site) (instance string, _ error) {
	if w.spotAfter == 0 {
		return "", nil
	}
	added, err := site.Launch(ctx, site.Name, 1)
	if err = errors.Join(err, addNamespace(ctx, site, spotNamespace)); err != nil {
		return "", err
	}
	return added[0], site.DeployIn(ctx, spotNamespace, fleet.workloads(spotNamespace, 1)...)
}

// furnish returns the leaving instances.
func (w work) furnish(ctx context.Context, site *lab.Site) (leaving []string, _ error) {
	parts := max(1, w.namespaces)
	for part := range parts {
		namespace := fmt.Sprint("apps-", part)
		added, err := site.Launch(ctx, site.Name, w.nodes/parts)
		if err = errors.Join(err, addNamespace(ctx, site, namespace)); err == nil {
			err = site.DeployIn(ctx, namespace, w.workloads(namespace, len(added))...)
		}
		if err == nil && w.exposed {
			err = site.Expose(ctx, namespace)
		}
		if err != nil {
			return nil, err
		}
		leaving = append(leaving, added...)
	}
	spares, err := site.Launch(ctx, site.Name, w.nodes)
	if err == nil && w.bystanders > 0 {
		err = w.addBystanders(ctx, site, spares)
	}
	if err == nil && w.throttled {
		err = site.ThrottleControllers(ctx)
	}
	return leaving, err
}

// watched leaves out the namespaces of bystanders, which belong to no workload.
func (w work) watched() string {
	if w.namespaces > 1 {
		return metav1.NamespaceAll
	}
	return "apps-0"
}

func addNamespace(ctx context.Context, site *lab.Site, name string) error {
	_, err := site.Client.CoreV1().Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

func (w work) addBystanders(ctx context.Context, site *lab.Site, spares []string) error {
	const namespaces = 10
	var creating errgroup.Group
	for n := range namespaces {
		creating.Go(func() error {
			name := fmt.Sprint("bystanders-", n)
			err := addNamespace(ctx, site, name)
			namespace, labels := name, map[string]string(nil)
			if w.unlabelled {
				namespace, labels = w.watched(), ownLabels(name)
			}
			for i := 0; err == nil && i < w.bystanders/namespaces; i++ {
				_, err = site.Client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, "-", i), Labels: labels},
					Spec: corev1.PodSpec{
						NodeName: lab.NodeName(spares[i%len(spares)]), Containers: []corev1.Container{{Name: "app", Image: "app"}},
					},
				}, metav1.CreateOptions{})
			}
			return err
		})
	}
	if err := creating.Wait(); err != nil {
		return err
	}
	return lab.Await(ctx, "the bystanders to run", func(ctx context.Context) (bool, error) {
		pending, err := site.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
		return err == nil && len(pending.Items) == 0, err
	})
}
