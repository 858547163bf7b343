// Package scheduler holds lifeboat's answer to "where can this pod run?" against the real scheduler's, on
// generated clusters.
package scheduler

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

var (
	placements = flag.Int("placements", 600, "how many pods to ask about")
	seed       = flag.Uint64("seed", 1, "the generator's seed")
)

const probesPerPool = 100

// The scheduler hands an extender the nodes that have passed all its filters. This one takes none, so nothing is bound.
const schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: kubeconfig, qps: 5000, burst: 10000}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: 100
profiles: [{plugins: {postFilter: {disabled: [{name: "*"}]}}}]
extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]
`

// askScheduler has, for each pod that has no node, those that it could run on.
func askScheduler(t *testing.T, plane *lab.ControlPlane) map[types.UID][]string {
	t.Helper()
	var mu sync.Mutex
	feasible := map[types.UID][]string{}
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Pod       metav1.PartialObjectMetadata
			NodeNames []string
		}
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		feasible[asked.Pod.UID] = asked.NodeNames
		_, _ = w.Write([]byte(`{"NodeNames": []}`))
	}))
	defer extender.Close()
	claims, err := plane.Client.ResourceV1().ResourceClaims("").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	// The scheduler does not even try a pod whose ResourceClaim is missing.
	isQueued := func(pod corev1.Pod) bool {
		return len(pod.Spec.ResourceClaims) == 0 || slices.ContainsFunc(claims.Items, func(c resourcev1.ResourceClaim) bool {
			return c.Namespace == pod.Namespace && c.Name == *pod.Spec.ResourceClaims[0].ResourceClaimName
		})
	}
	must(t, plane.StartScheduler(t.Context(), fmt.Sprintf(schedulerConfig, extender.URL)))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Duration(*placements)*50*time.Millisecond)
	defer cancel()
	must(t, lab.Await(ctx, "the scheduler to have tried every pod", func(ctx context.Context) (bool, error) {
		waiting, err := plane.Client.CoreV1().Pods("").List(ctx, kube.OnNode(""))
		return err == nil && !slices.ContainsFunc(waiting.Items, func(pod corev1.Pod) bool {
			conditions := pod.Status.Conditions
			return isQueued(pod) && (len(conditions) == 0 || conditions[0].Reason != corev1.PodReasonUnschedulable)
		}), err
	}))
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(feasible)
}

func TestFunctionAgreesWithTheSchedulerOnEveryNodeAndNeedsEveryFilter(t *testing.T) {
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	plane, err := lab.StartAPIServer(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, plane.Stop()) })
	must(t, furnishCluster(t.Context(), plane))
	var pools []*pool
	for i := 0; i*probesPerPool < *placements; i++ {
		random := rand.New(rand.NewPCG(*seed, uint64(i)))
		pools = append(pools, &pool{Rand: random, name: fmt.Sprint("p", i), api: plane.Client})
	}
	created, err := parallel.Map(pools, 4, func(p *pool) ([]*corev1.Pod, error) { return p.furnish(t.Context()) })
	must(t, err)
	probes := slices.Concat(created...)

	config, err := clientcmd.BuildConfigFromFlags("", plane.Kubeconfig)
	must(t, err)
	client, err := kube.NewClient(config, kube.DefaultQPS)
	must(t, err)
	cluster, err := snapshot.Once(t.Context(), client).Cluster(t.Context(), probes, time.Time{})
	must(t, err)
	feasible := askScheduler(t, plane)

	// decisive counts the nodes that one filter alone refuses, and that would be wrongly allowed without it.
	decisive, placeable, disagreements := map[placement.Filter]int{}, 0, 0
	for _, pod := range probes {
		for node, refusal := range cluster.Where(pod) {
			if decisive[refusal]++; (refusal == 0) == slices.Contains(feasible[pod.UID], node) {
				continue
			}
			if disagreements++; disagreements <= 3 {
				spec, _ := yaml.Marshal(pod.Spec)
				t.Errorf("pod %s/%s %v on %s: the filters are %b, and the scheduler allows %v\n%s",
					pod.Namespace, pod.Name, pod.Labels, node, refusal, feasible[pod.UID], spec)
			}
		}
		placeable += min(1, len(feasible[pod.UID]))
	}
	t.Logf("%d pods on %d nodes: %d have a place, and there are %d disagreements",
		len(probes), len(cluster.Nodes), placeable, disagreements)
	for filter := placement.NodeAffinity; filter <= placement.Resources; filter <<= 1 {
		t.Logf("%6d decided by %s", decisive[filter], placement.Obstacle{Filter: filter})
		if decisive[filter] == 0 {
			t.Errorf("nothing would show if %q were taken out", placement.Obstacle{Filter: filter})
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
