package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const yielded = "the API server is swamped"

// slowDown delays each read of a Node. A crowd is only pretended, since hundreds of nodes would slow the other tests.
func (s *scene) slowDown(crowded bool) (mend func()) {
	s.t.Helper()
	api, err := s.IsolatedAPI()
	s.must(err)
	var mended atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		limit, _ := strconv.Atoi(query.Get("limit"))
		if crowded && limit > 0 && query.Get("labelSelector") == "lifeboat/leaving=draining" {
			w.Header().Set("Content-Type", "application/json")
			err := json.NewEncoder(w).Encode(metav1.PartialObjectMetadataList{
				TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"},
				Items:    make([]metav1.PartialObjectMetadata, limit),
			})
			if err != nil {
				s.t.Error(err)
			}
			return
		}
		if r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/api/v1/nodes/") && !mended.Load() {
			lab.Sleep(r.Context(), 300*time.Millisecond)
		}
		api.ServeHTTP(w, r)
	}))
	s.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.Reroute(server.URL, server.Certificate(), "")
	return func() { mended.Store(true) }
}

func TestDrainStandsBackWhileACrowdSwampsTheAPIServer(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	mend := s.slowDown(true)

	await := byHook(s, leaving...)
	s.awaitLog(yielded + ".* slices=2")
	if released := s.report().Orphaned; len(released) > 0 || !s.node(leaving[0]).Spec.Unschedulable {
		t.Errorf("%v were released, want the node only cordoned", released)
	}
	mend()
	await()

	s.expectNoDip()
}

func TestDrainDoesNotStandBackForAnAPIServerThatIsOnlySlow(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	s.slowDown(false)

	byHook(s, leaving...)()

	if s.expectNoDip(); strings.Contains(s.log.String(), yielded) {
		t.Error("it left an invocation to others, of which there are none")
	}
}
