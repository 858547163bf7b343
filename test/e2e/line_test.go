package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// podsAtWork is as many nodes of one pod as work before the next has to wait.
const podsAtWork = 600

// pretendCrowd shows the functions so many other nodes at work. Real ones would slow the other tests.
func (s *scene) pretendCrowd(instance string, others int) *atomic.Int32 {
	s.t.Helper()
	api, err := s.IsolatedAPI()
	s.must(err)
	crowd := &atomic.Int32{}
	crowd.Store(int32(others))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("labelSelector") != mark.Leaving {
			api.ServeHTTP(w, r)
			return
		}
		own, err := s.Client.CoreV1().Nodes().Get(r.Context(), lab.NodeName(instance), metav1.GetOptions{})
		if err != nil || r.URL.Query().Has("watch") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		list := metav1.PartialObjectMetadataList{
			TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"},
			Items:    []metav1.PartialObjectMetadata{*meta.AsPartialObjectMetadata(own)},
		}
		for i := range crowd.Load() {
			list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint("other-", i), Labels: map[string]string{mark.Leaving: string(mark.Draining)},
			}})
		}
		w.Header().Set("Content-Type", "application/json")
		// The reader may have hung up.
		_ = json.NewEncoder(w).Encode(list)
	}))
	s.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.Reroute(server.URL, server.Certificate(), "")
	return crowd
}

func TestHookWaitsInLineUntilFewerNodesAreAtWork(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	crowd := s.pretendCrowd(leaving, 2*podsAtWork)

	await := byHook(s, leaving)
	s.awaitLog("waiting in line")
	if released := s.report().Orphaned; len(released) > 0 || !s.node(leaving).Spec.Unschedulable {
		t.Errorf("%v were released, want the node only cordoned", released)
	}
	crowd.Store(snapshot.NodesAtOnce - 1)

	await()
	s.expectNoDip()
}

func TestLineMovesOnAlthoughNoNodeAheadFinishes(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	s.pretendCrowd(leaving, podsAtWork+100)

	byHook(s, leaving)()

	s.expectNoDip()
}

func TestSpotAndCriticalPodsWaitInNoLine(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"spot", "critical"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			leaving := s.populate(1, 1, lab.Workload{Name: "web", Adjust: func(spec *appsv1.DeploymentSpec) {
				if name == "critical" {
					spec.Template.Spec.PriorityClassName = "system-cluster-critical"
				}
			}})[0]
			s.pretendCrowd(leaving, 2*podsAtWork)

			if s.startFunctions(); name == "spot" {
				s.Cloud.Interrupt(leaving, 2*time.Minute)
			} else {
				s.Cloud.ScaleIn(leaving)
			}

			s.await("the node to be empty", func() bool { return len(s.podsOn(leaving)) == 0 })
			s.expectNoDip()
		})
	}
}
