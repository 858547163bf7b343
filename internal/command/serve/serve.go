// Package serve runs the eviction webhook inside a cluster, with no AWS.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	admissionv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// reviewsAtOnce keeps a burst within one connection to the API server. The rest wait while their time lasts.
	reviewsAtOnce = 64
)

// A Server is one replica.
type Server struct {
	Client       *kube.Client
	Webhooks     admissionv1.ValidatingWebhookConfigurationInterface
	SurgeTimeout time.Duration
	// WithdrawDelay is nil for each pod to have its own.
	WithdrawDelay *time.Duration
	// Observe has it allow every eviction, log what it would do, and write to no pod or node.
	Observe bool
	// ShutdownDelay is how long it goes on answering once it is told to stop, until its Service has let go of it.
	ShutdownDelay time.Duration
	Log           *slog.Logger

	keyPairs  atomic.Pointer[keyPairs]
	reviewer  *hold.Reviewer
	reviewing chan struct{}
	followers followers
	clerk     clerk
	meters    meters
	// reached is when a dry run last came back with its answer.
	reached time.Time
}

// Run serves until ctx ends. It leaves released pods as they are, for another replica to go on with.
func (s *Server) Run(ctx context.Context, webhook, metrics net.Listener) error {
	s.meters, s.reviewing = newMeters(), make(chan struct{}, reviewsAtOnce)
	s.reviewer = &hold.Reviewer{
		Connect: s.connect, SurgeTimeout: s.SurgeTimeout, Observe: s.Observe, Follow: s.follow, Count: s.meters.count,
		Log: s.Log,
	}
	s.followers.waiting, s.followers.running = map[string]job.Job{}, sets.New[string]()
	stopping, stop := context.WithCancel(ctx)
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	secure, plain := s.httpServer(http.HandlerFunc(s.answer)), s.httpServer(s.health(stopping))
	secure.TLSConfig = &tls.Config{GetCertificate: s.certificate}

	var errs [4]error
	var background parallel.Background
	background.Go(func() { defer stop(); errs[0] = unlessClosed(secure.ServeTLS(webhook, "", "")) })
	background.Go(func() { defer stop(); errs[1] = unlessClosed(plain.Serve(metrics)) })
	for _, c := range s.chores() {
		background.Go(func() { wait.UntilWithContext(working, func(ctx context.Context) { s.do(ctx, c) }, upkeepInterval) })
	}
	background.Go(func() { s.work(working) })
	s.Log.Info("serving", "webhook", webhook.Addr().String(), "metrics", metrics.Addr().String())

	<-stopping.Done()
	s.Log.Info("stopping", "delay", s.ShutdownDelay.String())
	time.Sleep(s.ShutdownDelay)
	last, cancel := context.WithTimeout(working, topology.WebhookTimeout)
	defer cancel()
	errs[2], errs[3] = secure.Shutdown(last), plain.Close()
	stopWork()
	if background.Wait(); len(s.clerk.unfiled.Drains) > 0 {
		s.do(context.WithoutCancel(ctx), chore{"leave its records", s.keepBook})
	}
	return errors.Join(errs[:]...)
}

func unlessClosed(err error) error {
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ReadTimeout: topology.WebhookTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
}

func (s *Server) connect(context.Context) (*kube.Client, error) { return s.Client, nil }

func (s *Server) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pairs := s.keyPairs.Load()
	if pairs == nil {
		return nil, errors.New("there is no certificate yet")
	}
	return new(pairs.inUse(time.Now()).Certificate), nil
}

// health is live whatever the cluster does, since a restart would mend nothing.
func (s *Server) health(stopping context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.meters.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.keyPairs.Load() == nil || stopping.Err() != nil {
			http.Error(w, "it has no certificate yet, or is stopping", http.StatusServiceUnavailable)
		}
	})
	return mux
}

// answer serves /TOKEN. The API server takes any status but 200 as leave to evict.
func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	if !s.keyPairs.Load().accept(strings.TrimPrefix(r.URL.Path, "/")) {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	defer prometheus.NewTimer(s.meters.reviews).ObserveDuration()
	ctx, cancel := context.WithTimeout(r.Context(), hold.ReviewTimeout)
	defer cancel()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, hold.MaxRequestBytes))
	if err == nil {
		body, err = hold.Answer(ctx, body, s.review)
	}
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else {
		w.Header().Set("Content-Type", "application/json")
		// A failed write means that the API server has hung up.
		_, _ = w.Write(body)
	}
}

func (s *Server) review(ctx context.Context, eviction hold.Eviction) (hold.Verdict, error) {
	select {
	case s.reviewing <- struct{}{}:
		defer func() { <-s.reviewing }()
	case <-ctx.Done():
	}
	return s.reviewer.Review(ctx, eviction)
}
