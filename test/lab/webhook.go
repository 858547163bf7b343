package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/selfsigned"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// WebhookSecret is the ARN of the stack's.
var WebhookSecret = cloud.ARN("secretsmanager", "secret:webhook-a1B2c3")

// StartWebhook serves the function's URL over TLS, and deploys the stack. The settings need "webhook: true".
func (s *Site) StartWebhook(ctx context.Context) error {
	settings, err := config.Load(s.ConfigFile())
	if err != nil {
		return err
	}
	authority, key, err := selfsigned.New("127.0.0.1", time.Now(), certificateLifetime)
	if err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(authority, key)
	if err != nil {
		return err
	}
	s.Cloud.PutSecret(WebhookSecret, rand.Text())
	ctx, cancel := context.WithCancel(ctx)
	slots := make(chan struct{}, cmp.Or(settings.WebhookConcurrency, s.Cloud.Unreserved()))
	s.Webhook = httptest.NewUnstartedServer(&functionURL{site: s, alive: ctx, slots: slots})
	// The API server drops the connections that it has dialled in vain.
	s.Webhook.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Webhook.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	s.Webhook.StartTLS()
	s.stop = append(s.stop, cancel, s.Webhook.Close)
	return errors.Join(os.WriteFile(s.WebhookCA(), authority, 0o600), s.Install())
}

// WebhookCA is the path of the certificate that stands in for a public authority's.
func (s *Site) WebhookCA() string { return filepath.Join(s.Dir, "webhook-ca.pem") }

// InterceptWebhook shows each request to a function, which reports whether it has dealt with it.
func (s *Site) InterceptWebhook(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.interceptWebhook.Store(&intercept)
}

// A Lapse is how an eviction got past the webhook with no decision.
type Lapse string

// A call has also failed if its answer came after the API server had hung up.
const (
	CallFailed        Lapse = "the API server's call failed"
	LetThroughInDoubt Lapse = "the time for doubts ran out"
)

// LapseFor is empty if the last request about the pod was decided.
func (s *Site) LapseFor(pod string) Lapse {
	lapse, _ := s.lapses.LoadOrStore(pod, Lapse(""))
	return lapse.(Lapse)
}

func (s *Site) noteLapse(request []byte, lapse Lapse) {
	var review struct{ Request struct{ Name string } }
	if json.Unmarshal(request, &review) == nil {
		s.lapses.Store(review.Request.Name, lapse)
	}
}

// WebhookManifests is what `lifeboat rbac --webhook` prints.
func (s *Site) WebhookManifests(ctx context.Context) ([]byte, error) {
	command, err := Command(ctx, s.Dir, "lifeboat", "rbac", "--webhook", ClusterName, "--webhook-ca", s.WebhookCA())
	if err != nil {
		return nil, err
	}
	var complaints bytes.Buffer
	command.Env, command.Stderr = append(command.Env, s.Cloud.Environment()...), &complaints
	manifests, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("lifeboat rbac: %w: %s", err, &complaints)
	}
	return manifests, nil
}

// DeployWebhook starts it and the other functions, and applies the manifests as they are printed.
// It is for a site that has its control plane to itself.
func (s *Site) DeployWebhook(ctx context.Context) error {
	if err := errors.Join(s.StartWebhook(ctx), s.StartFunctions(ctx)); err != nil {
		return err
	}
	manifests, err := s.WebhookManifests(ctx)
	if err == nil {
		err = s.Kubectl(ctx, manifests, "apply", "-f", "-")
	}
	if err != nil {
		return err
	}
	return s.AwaitWebhook(ctx)
}

// WebhookIn picks the configuration from manifests, and confines it to the site's namespace and any others.
func (s *Site) WebhookIn(manifests []byte, others ...string) (*admissionv1.ValidatingWebhookConfiguration, error) {
	documents, found := bytes.Split(manifests, []byte("---\n")), &admissionv1.ValidatingWebhookConfiguration{}
	if err := yaml.UnmarshalStrict(documents[len(documents)-1], found); err != nil || len(found.Webhooks) != 1 {
		return nil, fmt.Errorf("the last manifest is not one webhook: %w", err)
	}
	selector := found.Webhooks[0].NamespaceSelector
	selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: append(others, s.Name),
	})
	return found, nil
}

// InstallConfinedWebhook applies a configuration of the site's own name, which no other site's evictions reach.
func (s *Site) InstallConfinedWebhook(ctx context.Context, otherNamespaces ...string) error {
	manifests, err := s.WebhookManifests(ctx)
	if err != nil {
		return err
	}
	webhook, err := s.WebhookIn(manifests, otherNamespaces...)
	if err != nil {
		return err
	}
	webhook.Name = s.Name
	if err := s.Apply(ctx, webhook); err != nil {
		return err
	}
	s.stop = append(s.stop, func() {
		// It goes with the control plane anyway.
		_ = s.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().
			Delete(context.WithoutCancel(ctx), s.Name, metav1.DeleteOptions{})
	})
	return s.AwaitWebhook(ctx)
}

// Apply creates or changes an object that says its kind.
func (c *ControlPlane) Apply(ctx context.Context, object metav1.Object) error {
	text, err := yaml.Marshal(object)
	if err != nil {
		return err
	}
	return c.Kubectl(ctx, text, "apply", "-f", "-")
}

// AwaitWebhook waits until the API server asks it about the site's evictions.
func (s *Site) AwaitWebhook(ctx context.Context) error {
	return Await(ctx, "the webhook to answer", func(ctx context.Context) (bool, error) {
		return slices.ContainsFunc(s.Evict(ctx, s.Client.CoreV1().RESTClient(), "none", metav1.DryRunAll).Warnings(),
			func(w net.WarningHeader) bool { return strings.HasPrefix(w.Text, "lifeboat would allow") }), nil
	})
}

// Evict asks once for one of the site's pods.
func (s *Site) Evict(ctx context.Context, core rest.Interface, pod string, dryRun ...string) rest.Result {
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: pod}, DeleteOptions: &metav1.DeleteOptions{DryRun: dryRun},
	}
	return core.Post().Namespace(s.Name).Resource("pods").Name(pod).SubResource("eviction").
		MaxRetries(0).WarningHandler(rest.NoWarnings{}).Body(eviction).Do(ctx)
}

// IsHeld is whether lifeboat's webhook has refused an eviction, in the way that every drainer tries again.
func IsHeld(err error) bool {
	return apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "lifeboat holds the eviction")
}
