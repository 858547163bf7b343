package chaos

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// idleTimeout frees the connections of killed functions, which live on in this process. Thousands of kills would use up
// its files. A sweep comes back sooner, so it still meets a connection that has died.
const idleTimeout = sweepRest * 3 / 2

// A network lies between the functions and both APIs: toxiproxy for what befalls a connection, then a gate for
// what befalls a request.
type network struct {
	storm           *storm
	kubernetes, aws *toxiproxy.Proxy
	gates           []*httptest.Server
	// era counts the thaws. A connection of an earlier one is dead.
	era atomic.Int32
	// tokens has each that was seen, and whether it has expired.
	tokens sync.Map
}

func interpose(ctx context.Context, site *lab.Site, s *storm) (*network, error) {
	n := &network{storm: s}
	api, err := site.IsolatedAPI()
	if err != nil {
		return n, err
	}
	kubernetes, aws := n.gate(n.overload(api)), n.gate(site.Cloud.Handler())
	kubernetes.EnableHTTP2 = true
	kubernetes.StartTLS()
	aws.Start()
	var kubernetesErr, awsErr error
	n.kubernetes, kubernetesErr = site.Interpose(ctx, kubernetes.Listener.Addr().String())
	n.aws, awsErr = site.Interpose(ctx, aws.Listener.Addr().String())
	if err := errors.Join(kubernetesErr, awsErr); err != nil {
		return n, err
	}
	site.Reroute("https://"+n.kubernetes.Listen, kubernetes.Certificate(), "http://"+n.aws.Listen)
	return n, nil
}

func (n *network) close() (err error) {
	for _, proxy := range []*toxiproxy.Proxy{n.kubernetes, n.aws} {
		if proxy != nil {
			err = errors.Join(err, proxy.Delete())
		}
	}
	for _, gate := range n.gates {
		gate.CloseClientConnections()
		gate.Close()
	}
	return err
}

func (n *network) gate(next http.Handler) *httptest.Server {
	gate := httptest.NewUnstartedServer(cloud.Observed(next, func(r *http.Request, body []byte) {
		if r.Method != http.MethodGet && !strings.Contains(string(body), "Action=Describe") && n.storm.strikes(LostAnswer) {
			panic(http.ErrAbortHandler)
		}
	}))
	gate.Listener, gate.Config.ErrorLog = mortalListener{gate.Listener, &n.era}, log.New(io.Discard, "", 0)
	gate.Config.IdleTimeout = idleTimeout
	n.gates = append(n.gates, gate)
	return gate
}

// overload answers as the API server does when it sheds load or watches, and when EKS refuses a token.
func (n *network) overload(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch expired, _ := n.tokens.LoadOrStore(r.Header.Get("Authorization"), false); {
		case expired == true:
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
		case n.storm.strikes(Shedding):
			w.Header().Set("Retry-After", "1")
			http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		case r.URL.Query().Has("watch") && n.storm.strikes(DroppedWatch):
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			next.ServeHTTP(w, r.WithContext(ctx))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (n *network) expireTokens() {
	for token := range n.tokens.Range {
		n.tokens.Store(token, true)
	}
}

func (n *network) killConnections() { n.era.Add(1) }

// poison adds a toxic to both proxies.
func (n *network) poison(kind string, toxicity float32, attributes toxiproxy.Attributes) func() (func() error, error) {
	return func() (func() error, error) {
		_, kubernetesErr := n.kubernetes.AddToxic(kind, kind, "downstream", toxicity, attributes)
		_, awsErr := n.aws.AddToxic(kind, kind, "downstream", toxicity, attributes)
		return func() error {
			return errors.Join(n.kubernetes.RemoveToxic(kind), n.aws.RemoveToxic(kind))
		}, errors.Join(kubernetesErr, awsErr)
	}
}

// A mortalListener's connections can die unnoticed while new ones work. No toxic does that.
type mortalListener struct {
	net.Listener
	era *atomic.Int32
}

func (l mortalListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return mortalConn{conn, l.era, l.era.Load()}, nil
}

type mortalConn struct {
	net.Conn
	era  *atomic.Int32
	born int32
}

func (c mortalConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || c.era.Load() == c.born {
			return n, err
		}
	}
}

func (c mortalConn) Write(p []byte) (int, error) {
	if c.era.Load() != c.born {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
