package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// In these strategies, NAME stands for the Rollout's.
const (
	plainCanary = `{"canary": {}}`
	blueGreen   = `{"blueGreen": {"activeService": "NAME", "previewService": "NAME-next",
		"autoPromotionEnabled": false, "scaleDownDelaySeconds": 1}}`
	pausingCanary = `{"canary": {"stableService": "NAME", "canaryService": "NAME-next", "maxSurge": 1, "maxUnavailable": 0,
		"steps": [{"setWeight": 25}, {"pause": {}}]}}`
)

// addRollout gives it a Service of its name, one for its next revision, and one that never selects by the hash.
func (s *scene) addRollout(w lab.Workload, strategy string, byReference bool) {
	s.t.Helper()
	spec := s.Spec(w)
	objects := append([]runtime.Object{
		lab.Service(w.Name+"-next", spec.Selector.MatchLabels), lab.Service(w.Name+"-all", spec.Selector.MatchLabels),
	}, lab.Rollout(w.Name, spec, strings.ReplaceAll(strategy, "NAME", w.Name), byReference)...)
	if w.Budget != nil {
		w.Budget.Selector = spec.Selector
		objects = append(objects, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: w.Name}, Spec: *w.Budget})
	}
	s.must(s.Create(s.t.Context(), objects...))
	for _, service := range []string{w.Name, w.Name + "-next", w.Name + "-all"} {
		byHash := strings.Contains(strategy, `"`+strings.Replace(service, w.Name, "NAME", 1)+`"`)
		s.must(s.AwaitEndpoints(s.t.Context(), service, int(*spec.Replicas), byHash))
	}
	s.kubectl("wait", "rollout/"+w.Name, "--for=jsonpath={.status.phase}=Healthy", "--timeout=3m")
}

// populateMidUpdate pauses the Rollout web on one node, with so many pods of its next revision, and starts the witness.
func (s *scene) populateMidUpdate(w lab.Workload, strategy string, stable, next int) (instance string) {
	s.t.Helper()
	instance = s.launch(s.Name, 1)[0]
	s.addRollout(w, strategy, false)
	s.kubectl("patch", "rollout", "web", "--type=merge", "-p",
		`{"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}}`)
	s.kubectl("wait", "rollout/web", "--for=jsonpath={.status.phase}=Paused", "--timeout=3m")
	s.awaitServices(stable, next, stable+next)
	s.await("the replaced pods to be gone", func() bool { return len(s.pods()) == stable+next })
	s.watch()
	return instance
}

func (s *scene) awaitServices(web, next, all int) {
	s.t.Helper()
	for name, count := range map[string]int{"web": web, "web-next": next, "web-all": all} {
		s.must(s.AwaitEndpoints(s.t.Context(), name, count, false))
	}
}

func onSpot(s *scene, instances ...string) func() {
	s.t.Helper()
	for _, instance := range instances {
		s.Cloud.Interrupt(instance, 2*time.Minute)
	}
	s.startFunctions()
	return func() {
		s.t.Helper()
		s.await("the nodes to be empty", func() bool {
			return !slices.ContainsFunc(instances, func(id string) bool { return len(s.podsOn(id)) > 0 })
		})
	}
}

func TestRolloutsLoseNoEndpoint(t *testing.T) {
	t.Parallel()
	for name, drive := range map[string]driver{"hook": byHook, "command": byHand, "spot": onSpot} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			leaving := s.launch(s.Name, 1)
			patient := func(spec *appsv1.DeploymentSpec) { spec.MinReadySeconds = 3 }
			s.addRollout(lab.Workload{Name: "plain", Startup: time.Second, Adjust: patient}, plainCanary, false)
			s.addRollout(lab.Workload{Name: "canary", Replicas: 3, Budget: maxUnavailable(0)}, pausingCanary, false)
			s.addRollout(lab.Workload{Name: "green", Replicas: 2, Budget: allAvailable()}, blueGreen, false)
			s.addRollout(lab.Workload{Name: "referring", Budget: minAvailable(1)}, pausingCanary, true)
			s.populate(0, 1)

			drive(s, leaving...)()

			report := s.expectNoDip()
			if want := map[bool]int{false: 4, true: 6}[name == "spot"]; report.Peak["canary"] != want {
				t.Errorf("canary had %d pods at once, want %d", report.Peak["canary"], want)
			}
			if strings.Contains(s.log.String(), "deleted") || strings.Contains(s.log.String(), "msg=delete") {
				t.Error("a pod was deleted, where its budget should have let it go")
			}
			// The condition's time is cut to seconds.
			conditions := s.podsOf("plain")[0].Status.Conditions
			isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }
			ready := conditions[slices.IndexFunc(conditions, isReady)]
			if waited := stopsOf(report, "plain")[0].At.Sub(ready.LastTransitionTime.Time); waited < 3*time.Second {
				t.Errorf("the old pod went %s after its replacement was Ready, within minReadySeconds", waited)
			}
		})
	}
}

func TestRolloutPausedInMidUpdateKeepsEachRevisionsCount(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		strategy               string
		replicas, stable, next int
		drive                  driver
	}{
		"canary by hand":     {pausingCanary, 4, 3, 1, byHand},
		"canary on spot":     {pausingCanary, 4, 3, 1, onSpot},
		"blue-green by hook": {blueGreen, 2, 2, 2, byHook},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			web := lab.Workload{Name: "web", Replicas: int32(c.replicas), Budget: maxUnavailable(0)}
			leaving := s.populateMidUpdate(web, c.strategy, c.stable, c.next)
			s.launch(s.Name, 1)

			c.drive(s, leaving)()

			s.awaitServices(c.stable, c.next, c.stable+c.next)
			if peak := s.expectNoDip().Peak["web"]; name == "canary by hand" && peak != 5 {
				t.Errorf("it had %d pods at once, want its revisions to share a maxSurge of 1", peak)
			}
			s.kubectl("wait", "rollout/web", "--for=jsonpath={.status.phase}=Paused", "--timeout=1m")
		})
	}
}

func TestRolloutThatChangesInMidSurgeKeepsServing(t *testing.T) {
	t.Parallel()
	status := func(patch string) []string {
		return []string{"patch", "rollout", "web", "--subresource=status", "--type=merge", "-p", `{"status": ` + patch + `}`}
	}
	restart := []string{"patch", "rollout", "web", "--type=merge", "-p", `{"spec": {"restartAt": "NOW"}}`}
	for name, c := range map[string]struct {
		change []string
		// Argo's own restart may use up the budget. So may the evictions of pods whose ReplicaSets are left alone.
		pods, fewest int
		version      string
	}{
		"promoted":    {status(`{"promoteFull": true}`), 4, 4, "2"},
		"aborted":     {status(`{"abort": true}`), 4, 4, ""},
		"scaled up":   {[]string{"scale", "rollout", "web", "--replicas=8"}, 8, 4, "either"},
		"scaled to 0": {[]string{"scale", "rollout", "web", "--replicas=0"}, 0, 0, ""},
		"deleted":     {[]string{"delete", "rollout", "web"}, 0, 0, ""},
		"orphaned":    {[]string{"delete", "rollout", "web", "--cascade=orphan"}, 4, 3, "either"},
		"restarted":   {restart, 4, 3, "either"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			web := lab.Workload{Name: "web", Replicas: 4, Startup: time.Second, Budget: maxUnavailable(1)}
			leaving := s.populateMidUpdate(web, strings.Replace(pausingCanary, `"maxSurge": 1`, `"maxSurge": 4`, 1), 3, 1)
			// With no other node, the pods of both revisions stay released.
			await := byHand(s, leaving)
			s.awaitRelease(4)

			last := &c.change[len(c.change)-1]
			*last = strings.Replace(*last, "NOW", time.Now().UTC().Format(time.RFC3339), 1)
			s.kubectl(c.change...)
			time.Sleep(2 * time.Second)
			s.launch(s.Name, 1)

			await()
			s.await(fmt.Sprint(c.pods, " pods that serve"), func() bool {
				pods := s.pods()
				return len(pods) == c.pods && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
					return !witness.Serves(&pod) || c.version != "either" && pod.Annotations["version"] != c.version
				})
			})
			report := s.report()
			if fewest := report.FewestEndpoints["web-all"]; fewest < c.fewest {
				t.Errorf("it was down to %d endpoints, want %d", fewest, c.fewest)
			}
			// With no traffic router, Argo itself scales the old revision down before it moves the stable Service.
			if c.pods > 0 && name != "promoted" && report.FewestEndpoints["web"] == 0 {
				t.Error("its stable Service went dark")
			}
		})
	}
}

func TestBlueGreenRolloutPromotedInMidSurgeLosesNoEndpoint(t *testing.T) {
	s := newScene(t, lab.Settings{})
	web := lab.Workload{Name: "web", Replicas: 2, Startup: time.Second, Budget: maxUnavailable(0)}
	leaving := s.populateMidUpdate(web, blueGreen, 2, 2)
	await := byHook(s, leaving)
	// A pod whose replacement is stuck gives its turn to the other revision, so two can be four a moment later.
	s.await("the releases", func() bool { return len(s.released()) >= 2 })

	s.kubectl("patch", "rollout", "web", "--subresource=status", "--type=merge", "-p", `{"status": {"promoteFull": true}}`)
	s.launch(s.Name, 1)

	await()
	s.awaitServices(2, 2, 2)
	report := s.report()
	if fewest := report.FewestEndpoints; min(fewest["web"], fewest["web-next"]) < 2 || len(report.Killed) > 0 {
		t.Errorf("the Services were down to %v, and %v were killed", fewest, report.Killed)
	}
	if version := s.pods()[0].Annotations["version"]; version != "2" {
		t.Errorf("it was left at version %q", version)
	}
}

func TestRolloutsPodIsGivenBackWhenItsDrainIsCalledOff(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addRollout(lab.Workload{Name: "web", Budget: maxUnavailable(0)}, blueGreen, false)
	s.watch()
	before := s.pods()[0]

	s.drain(leaving, "--surge-timeout=3s").expectExit(1, "Rollout web: 0 of 1 available", "no node to run on")

	s.expectNoDip()
	after := s.pods()
	if len(after) != 1 || !equality.Semantic.DeepEqual(after[0].OwnerReferences, before.OwnerReferences) ||
		!maps.Equal(after[0].Labels, before.Labels) {
		t.Errorf("the pod was %+v, and there are %+v", before.ObjectMeta, after)
	}
}

func TestAnyOtherOwnerOfAReplicaSetIsNamed(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	owner, err := s.Client.CoreV1().ConfigMaps(s.Name).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, metav1.CreateOptions{})
	s.must(err)
	spec := s.Spec(lab.Workload{Name: "web"})
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Selector: spec.Selector, Template: spec.Template}}
	set.Name, set.OwnerReferences = "web", []metav1.OwnerReference{
		*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap")),
	}
	s.must(s.Create(t.Context(), set))
	s.awaitPods(lab.Workload{Name: "web"})
	s.populate(0, 1)

	s.drain(leaving).expectDrained("its ReplicaSet belongs to ConfigMap shop, whose pods lifeboat cannot surge")
}

// It has a cluster of its own, whose kinds and role it changes.
func TestClusterWithoutRolloutsOrWithAnOlderRoleWorksAsBefore(t *testing.T) {
	own, err := lab.StartControlPlane(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = own.Stop() })
	s := newSceneOn(t, own, lab.Settings{})
	s.AddHook(s.Name)
	s.must(s.Install())
	s.onAWS("doctor").expectExit(0, "Argo Rollouts is not installed")

	ofRollouts := slices.IndexFunc(kube.Rules(), func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, "rollouts")
	})
	s.kubectl("patch", "clusterrole", "lifeboat", "--type=json", "-p",
		fmt.Sprintf(`[{"op": "remove", "path": "/rules/%d"}]`, ofRollouts))
	s.onAWS("doctor").expectExit(0, "before you install Argo Rollouts")

	s.must(own.InstallRollouts(t.Context()))
	first := s.launch(s.Name, 1)
	s.addRollout(lab.Workload{Name: "web", Startup: time.Second}, blueGreen, false)
	second := s.launch(s.Name, 1)
	s.watch()
	s.expectFailure("rights", "list rollouts, watch rollouts", "lifeboat rbac")
	s.drain(first).expectDrained("its Rollout web is gone, or may not be read")
	s.awaitServices(1, 1, 1)
	if fewest := s.report().FewestEndpoints["web"]; fewest != 0 {
		t.Errorf("its Service kept %d endpoints, although its only pod was evicted", fewest)
	}

	s.must(own.GrantRights(t.Context()))
	s.onAWS("doctor").expectExit(0, "for Argo Rollouts too")
	s.addBudgetOverAll(maxUnavailable(0))
	s.populate(0, 1)
	s.drain(second).expectDrained()
	s.expectNoDip()

	// A hardened cluster does not tell everyone which kinds it has.
	s.kubectl("delete", "clusterrolebinding", "system:discovery")
	s.await("doctor to be refused", func() bool { return s.onAWS("doctor").Wait() == nil })
	s.onAWS("doctor").expectExit(0, "could not look for Argo Rollouts")
}
