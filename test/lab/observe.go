package lab

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// A Call is a request of the functions, to Kubernetes or AWS.
type Call struct {
	Writes, Watches bool
	// What is the same for a call and its repetitions, and differs between all others.
	What string
}

var (
	// fleeting are the parts of a request that differ each time it is made. A lock has its holder after its time.
	fleeting = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z( [A-Z2-7]{26})?|"resourceVersion":"\d+"`)
	reads    = regexp.MustCompile(`^(Describe|Get|List)`)
)

// Observe shows see each call once it has been served, and before it is answered, but a watch before it is served.
// Call it before the functions start.
func (s *Site) Observe(see func(Call)) {
	s.see.Store(&see)
	s.Cloud.Observe(func(action, body string) {
		switch action {
		case "ReceiveMessage", "DeleteMessageBatch", "GetQueueAttributes":
			// These are Lambda's own.
		case "SendMessageBatch":
			// Each entry is a call. A repeated batch can come in any order, and so would never be seen to repeat.
			var batch struct {
				Entries []struct{ MessageGroupID string }
			}
			_ = json.Unmarshal([]byte(body), &batch)
			for _, entry := range batch.Entries {
				see(Call{Writes: true, What: action + " " + entry.MessageGroupID})
			}
		default:
			see(Call{Writes: !reads.MatchString(action), What: fleeting.ReplaceAllString(body, "")})
		}
	})
}

// Isolate puts IsolatedAPI between the functions and the API server.
// Otherwise each sweep would read the nodes of all sites.
func (s *Site) Isolate() error {
	api, err := s.IsolatedAPI()
	if err != nil {
		return err
	}
	server := httptest.NewUnstartedServer(api)
	server.EnableHTTP2 = true
	server.StartTLS()
	s.closeProxy = server.Close
	s.Reroute(server.URL, server.Certificate(), "")
	return nil
}

// Reroute sends functions that start from now on to other endpoints. An empty one for AWS leaves that as it is.
func (s *Site) Reroute(kubernetes string, certificate *x509.Certificate, aws string) {
	s.announce(kubernetes, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	s.awsEndpoint = aws
}

// IsolatedAPI is a proxy for the API server, behind which the site's nodes are the whole cluster.
func (s *Site) IsolatedAPI() (http.Handler, error) {
	target, err := url.Parse(s.endpoint)
	if err != nil {
		return nil, err
	}
	// The functions' own token is passed on, so that they keep their own rights.
	transport, err := rest.TransportFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: s.authority}})
	if err != nil {
		return nil, err
	}
	proxy := &httputil.ReverseProxy{
		Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { s.confine(r); r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	return cloud.Observed(proxy, func(r *http.Request, body []byte) {
		if see := s.see.Load(); see != nil {
			(*see)(Call{r.Method != http.MethodGet &&
				!r.URL.Query().Has("dryRun"), r.URL.Query().Has("watch"), r.Method + " " + r.URL.Path + " " + gist(body)})
		}
	}), nil
}

func (s *Site) confine(r *httputil.ProxyRequest) {
	if query := r.Out.URL.Query(); r.In.URL.Path == "/api/v1/nodes" {
		query.Set("labelSelector", strings.TrimSuffix(siteLabel+"="+s.Name+","+query.Get("labelSelector"), ","))
		r.Out.URL.RawQuery = query.Encode()
	}
}

func gist(body []byte) string {
	if !bytes.HasPrefix(body, []byte("k8s")) {
		return fleeting.ReplaceAllString(string(body), "")
	}
	object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if event, ok := object.(*corev1.Event); ok {
		return event.InvolvedObject.Name + " " + event.Reason
	}
	return ""
}
