package hold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// MaxRequestBytes leaves room for a user with thousands of groups. A usual request has about 1 KB.
	MaxRequestBytes = 256 << 10
	// ReviewTimeout leaves time to answer before the API server gives up.
	ReviewTimeout = topology.WebhookTimeout - time.Second
)

// A Review decides about one eviction.
type Review func(context.Context, Eviction) (Verdict, error)

// Answer turns the body of the API server's request into that of the response. Its only errors are the request's.
// https://kubernetes.io/docs/reference/access-authn-authz/extensible-admission-controllers/#response
func Answer(ctx context.Context, body []byte, review Review) ([]byte, error) {
	var envelope admissionv1.AdmissionReview
	if json.Unmarshal(body, &envelope) != nil || envelope.Request == nil {
		return nil, errors.New("the body is not an AdmissionReview")
	}
	eviction, err := evictionOf(envelope.Request)
	if err != nil {
		return nil, err
	}
	verdict, doubt := review(ctx, eviction)
	response := respond(verdict, doubt, eviction.DryRun)
	response.UID = envelope.Request.UID
	return json.Marshal(admissionv1.AdmissionReview{TypeMeta: envelope.TypeMeta, Response: response})
}

func evictionOf(request *admissionv1.AdmissionRequest) (Eviction, error) {
	var object policyv1.Eviction
	if request.SubResource != "eviction" || json.Unmarshal(request.Object.Raw, &object) != nil {
		return Eviction{}, errors.New("the request is not about an eviction")
	}
	if len(validation.IsDNS1123Label(request.Namespace))+len(validation.IsDNS1123Subdomain(request.Name)) > 0 {
		return Eviction{}, errors.New("the request does not name a pod")
	}
	// kubectl flags a dry run only inside the Eviction.
	dryRun := ptr.Deref(request.DryRun, false) || object.DeleteOptions != nil && len(object.DeleteOptions.DryRun) > 0
	return Eviction{request.Namespace, request.Name, dryRun}, nil
}

// respond refuses no dry run, whose drainer would try again for ever. It gets a warning instead.
func respond(verdict Verdict, doubt error, dryRun bool) *admissionv1.AdmissionResponse {
	response, reason := &admissionv1.AdmissionResponse{Allowed: dryRun || !verdict.Holds()}, printable.Text(verdict.Reason)
	refuse := func(format string) {
		// Any other code ends kubectl drain. With a Retry-After, client-go would try again without a word.
		response.Result = &metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests,
			Message: fmt.Sprintf(format, reason, verdict.Until.UTC().Format(time.RFC3339)),
		}
	}
	switch {
	case doubt != nil && response.Allowed:
		response.Warnings = []string{kube.WebhookDoubts + reason}
	case doubt != nil:
		refuse("lifeboat could not look at the pod: %s; if that lasts, it lets the eviction through at %s")
	case dryRun && verdict.Holds():
		response.Warnings = []string{"lifeboat would hold this eviction: " + reason}
	case dryRun:
		response.Warnings = []string{kube.WebhookWouldAllow + reason}
	case verdict.Holds():
		refuse("%s; lifeboat holds the eviction until %s")
	}
	return response
}
