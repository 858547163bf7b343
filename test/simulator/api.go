package simulator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// kinds are by resource. Any other resource lists as empty.
var kinds = map[string]schema.GroupVersionKind{
	"pods":        corev1.SchemeGroupVersion.WithKind("Pod"),
	"nodes":       corev1.SchemeGroupVersion.WithKind("Node"),
	"events":      corev1.SchemeGroupVersion.WithKind("Event"),
	"replicasets": appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
	"deployments": appsv1.SchemeGroupVersion.WithKind("Deployment"),
}

var apiPath = regexp.MustCompile(`^/(?:api|apis/[^/]+)/v1(?:/namespaces/[^/]+)?/([^/]+)/?([^/]*)`)

// A request is an HTTP one, taken apart.
type request struct {
	*http.Request
	resource, name string
	body           []byte
}

// RoundTrip serves a request that has been sent even if its caller hangs up, as an API server does.
func (c *Cluster) RoundTrip(sent *http.Request) (*http.Response, error) {
	if strings.HasPrefix(sent.URL.Path, "/apis/argoproj.io/") {
		return response(http.StatusNotFound, http.NoBody), nil
	}
	parts := apiPath.FindStringSubmatch(sent.URL.Path)
	if err := sent.Context().Err(); err != nil || parts == nil {
		return nil, cmp.Or(err, fmt.Errorf("the simulator has no %s", sent.URL.Path))
	}
	r := request{Request: sent, resource: parts[1], name: parts[2]}
	if sent.Body != nil {
		r.body, _ = io.ReadAll(sent.Body)
	}
	if sent.URL.Query().Has("watch") {
		reader, writer := io.Pipe()
		context.AfterFunc(sent.Context(), func() { writer.CloseWithError(io.EOF) })
		c.running.Go(func() { c.watch(r, writer) })
		return response(http.StatusOK, reader), nil
	}
	answered := make(chan *http.Response, 1)
	c.running.Go(func() {
		time.Sleep(c.upTo(c.options.Latency))
		answer := c.answer(r) //nolint:bodyclose // The client does.
		time.Sleep(c.upTo(c.options.Latency))
		answered <- answer
	})
	select {
	case <-sent.Context().Done():
		return nil, sent.Context().Err()
	case answer := <-answered:
		return answer, nil
	}
}

// CloseIdleConnections has none to close. client-go logs a warning about a transport without it.
func (c *Cluster) CloseIdleConnections() {}

func response(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func (c *Cluster) answer(r request) *http.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	code := http.StatusOK
	result, err := c.serve(r)
	if err != nil {
		status := apierrors.NewInternalError(err).Status()
		if known, ok := errors.AsType[*apierrors.StatusError](err); ok {
			status = known.Status()
		}
		status.APIVersion, status.Kind = "v1", "Status"
		code, result = int(status.Code), &status
	}
	return response(code, io.NopCloser(bytes.NewReader(encode(result))))
}

func (c *Cluster) serve(r request) (runtime.Object, error) {
	stored := c.objects[r.resource][r.name]
	if r.Method != http.MethodGet && r.resource != "selfsubjectaccessreviews" {
		c.writes++
	}
	switch {
	case c.down:
		return nil, apierrors.NewServiceUnavailable("the API server is down")
	case r.resource == "resourcequotas" && c.options.Quota != nil:
		return c.quotas(), nil
	case r.name == "" && r.Method == http.MethodGet:
		return c.list(r), nil
	case r.name == "":
		return c.create(r)
	case stored == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: r.resource}, r.name)
	case r.Method == http.MethodGet:
		return stored, nil
	case r.Method == http.MethodPatch:
		return c.patch(r, stored)
	}
	return stored, c.stop(r, stored.(*corev1.Pod))
}

func (c *Cluster) list(r request) runtime.Object {
	list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(c.changes))}}
	if r.wantsMetadata() {
		list.APIVersion, list.Kind = metav1.SchemeGroupVersion.String(), "PartialObjectMetadataList"
	}
	for _, o := range c.all(r.resource) {
		if r.selects(o) {
			list.Items = append(list.Items, r.view(o))
		}
	}
	return list
}

// watch sends the changes in their order, each some time after it was made.
func (c *Cluster) watch(r request, to io.Writer) {
	for next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion")); ; {
		c.mu.Lock()
		unsent, changed := c.changes[next:], c.changed
		c.mu.Unlock()
		for _, made := range unsent {
			if next++; made.resource != r.resource {
				continue
			}
			event := metav1.WatchEvent{}
			switch was, is := r.selects(made.before), r.selects(made.after); {
			case !was && !is:
				continue
			case was && is:
				event.Type, event.Object = string(watch.Modified), r.view(made.after)
			case is:
				event.Type, event.Object = string(watch.Added), r.view(made.after)
			default:
				event.Type, event.Object = string(watch.Deleted), r.view(made.before)
			}
			if !sleep(r.Context(), time.Until(made.at)+c.upTo(c.options.WatchLag)) || json.NewEncoder(to).Encode(event) != nil {
				return
			}
		}
		select {
		case <-r.Context().Done():
			return
		case <-changed:
		}
	}
}

func (r request) selects(o object) bool {
	if o == nil {
		return false
	}
	has := fields.Set{}
	if pod, ok := o.(*corev1.Pod); ok {
		has = fields.Set{"spec.nodeName": pod.Spec.NodeName, "status.phase": string(pod.Status.Phase)}
	}
	has[metav1.ObjectNameField] = o.GetName()
	byLabel, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	return err == nil && byLabel.Matches(labels.Set(o.GetLabels())) &&
		fields.ParseSelectorOrDie(r.URL.Query().Get("fieldSelector")).Matches(has)
}

func (r request) wantsMetadata() bool {
	return strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata")
}

func (r request) view(o object) runtime.RawExtension {
	if r.wantsMetadata() {
		partial := meta.AsPartialObjectMetadata(o)
		partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
		o = partial
	}
	return runtime.RawExtension{Raw: encode(o)}
}

// encode cannot fail for Kubernetes' own types.
func encode(o runtime.Object) []byte {
	text, _ := json.Marshal(o)
	return text
}

func decode(body []byte) (runtime.Object, error) {
	return runtime.Decode(scheme.Codecs.UniversalDeserializer(), body)
}

func (c *Cluster) create(r request) (runtime.Object, error) {
	sent, err := decode(r.body)
	if err != nil {
		return nil, err
	}
	if review, ok := sent.(*authorizationv1.SelfSubjectAccessReview); ok {
		review.Status.Allowed = review.Spec.ResourceAttributes.Verb != c.options.Forbidden
		return review, nil
	}
	if name := sent.(object).GetName(); c.objects[r.resource][name] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: r.resource}, name)
	}
	c.store(r.resource, sent.(object))
	return sent, nil
}

func (c *Cluster) patch(r request, stored object) (runtime.Object, error) {
	if pod, isPod := stored.(*corev1.Pod); isPod {
		if err := c.admit(pod); err != nil {
			return nil, err
		}
	}
	text, err := jsonpatch.MergePatch(encode(stored), r.body)
	if err != nil {
		return nil, err
	}
	patched, err := decode(text)
	if err != nil {
		return nil, err
	}
	if patched.(object).GetResourceVersion() != stored.GetResourceVersion() {
		return nil, r.conflict()
	}
	c.store(r.resource, patched.(object))
	return patched, nil
}

func (c *Cluster) admit(pod *corev1.Pod) error {
	s := c.surgeOf(pod)
	switch s.asked = cmp.Or(s.asked, time.Now()); {
	case time.Since(c.began) < c.options.Outage:
		c.noteDoubt(pod, s.asked)
		return errors.New(`failed calling webhook "policy.example.com": connect: permission denied by a firewall`)
	case c.options.Denies:
		return apierrors.NewBadRequest(`admission webhook "policy.example.com" denied the request`)
	}
	return nil
}

func (c *Cluster) quotas() runtime.Object {
	pods := func(n int) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(n), resource.DecimalSI)}
	}
	return &corev1.ResourceQuotaList{Items: []corev1.ResourceQuota{{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "pods"},
		Status:     corev1.ResourceQuotaStatus{Hard: pods(*c.options.Quota), Used: pods(len(c.objects["pods"]))},
	}}}
}

// stop serves an eviction or a delete.
func (c *Cluster) stop(r request, pod *corev1.Pod) error {
	sent, err := decode(r.body)
	if err != nil {
		return err
	}
	options, _ := sent.(*metav1.DeleteOptions)
	if eviction, ok := sent.(*policyv1.Eviction); ok {
		options = eviction.DeleteOptions
	}
	wanted := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	if ptr.Deref(wanted.UID, pod.UID) != pod.UID ||
		ptr.Deref(wanted.ResourceVersion, pod.ResourceVersion) != pod.ResourceVersion {
		return r.conflict()
	}
	c.judge(pod)
	c.terminate(pod)
	return nil
}

func (r request) conflict() error {
	return apierrors.NewConflict(schema.GroupResource{Resource: r.resource}, r.name, errors.New("it has been modified"))
}
