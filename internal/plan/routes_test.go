package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// expose adds the Service web, with whatever else the YAML says.
func (w *world) expose(more string) *world {
	w.t.Helper()
	service := corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}},
	}
	parse(w.t, more, &service)
	w.Services = append(w.Services, service)
	return w
}

func parse[T any](t *testing.T, text string, into *T) T {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		t.Fatal(err)
	}
	return *into
}

const (
	local      = `spec: {type: LoadBalancer, externalTrafficPolicy: Local}`
	nlbToPods  = `metadata: {annotations: {service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip}}` + "\n"
	nlbToNodes = `metadata: {annotations: {service.beta.kubernetes.io/aws-load-balancer-type: external}}` + "\n"
	albToPods  = `metadata: {annotations: {alb.ingress.kubernetes.io/target-type: ip}}` + "\n"
	albToNodes = `metadata: {annotations: {alb.ingress.kubernetes.io/target-type: instance}}` + "\n"
	toWeb      = `spec: {rules: [{}, {http: {paths: [{backend: {}}, {backend: {service: {name: web}}}]}}]}`
)

func TestDelaysFollowFromWhatLeadsToThePod(t *testing.T) {
	const s = time.Second
	proxies, alb, nlb := delays{withdrawal: 3 * s}, delays{30 * s, 0, 0, 30 * s, ""}, delays{120 * s, 0, 0, 120 * s, ""}
	hook := func(text string) string { return `spec: {containers: [{lifecycle: {preStop: ` + text + `}}]}` }
	own := func(text string) string { return `metadata: {annotations: {lifeboat/withdraw-delay: "` + text + `"}}` }
	for name, c := range map[string]struct {
		service, ingress, binding, pod string
		want                           delays
	}{
		"a Service":                  {want: proxies},
		"another's Service":          {service: `spec: {selector: {app: other}}`},
		"one that ignores readiness": {service: `spec: {publishNotReadyAddresses: true}`},
		"a balancer to all nodes":    {service: nlbToNodes + `spec: {type: LoadBalancer}`, want: proxies},
		"an Ingress to nodes":        {ingress: toWeb, want: proxies},
		"an Ingress to pods":         {ingress: albToPods + toWeb, want: alb},
		"the Service's word for it":  {service: albToPods, want: alb},
		"its word against it":        {service: albToNodes, ingress: albToPods + toWeb, want: proxies},
		"a network balancer":         {service: nlbToPods + local, want: nlb},
		"Auto Mode's": {
			service: `spec: {type: LoadBalancer, loadBalancerClass: eks.amazonaws.com/nlb}`, want: nlb,
		},
		"a binding": {binding: `spec: {serviceRef: {name: web}, targetType: ip}`, want: alb},
		"a binding for TCP": {
			binding: `spec: {serviceRef: {name: web}, targetType: ip, targetGroupProtocol: TCP}`, want: nlb,
		},
		"a readiness gate": {
			pod: `spec: {readinessGates: [{conditionType: target-health.elbv2.k8s.aws/x}]}`, want: alb,
		},
		"Local":                     {service: local, want: delays{0, 30 * s, 30 * s, 3 * s, ""}},
		"Local, a network balancer": {service: nlbToNodes + local, want: delays{0, 30 * s, 120 * s, 3 * s, ""}},
		"a short sleep":             {pod: hook(`{sleep: {seconds: 1}}`), want: delays{withdrawal: 2 * s}},
		"a sleep in a shell":        {pod: hook(`{exec: {command: [/bin/sh, -c, "sleep 5 && nginx -s quit"]}}`)},
		"a sleep that comes last":   {pod: hook(`{exec: {command: [sh, -c, "nginx -s quit; sleep 5"]}}`), want: proxies},
		"a sleep in one container": {
			pod: `spec: {containers: [{lifecycle: {preStop: {sleep: {seconds: 5}}}}, {}]}`, want: proxies,
		},
		"its own":              {pod: own(" 1m "), want: delays{withdrawal: 60 * s}},
		"its own, as a number": {pod: own("10"), want: delays{withdrawal: 10 * s}},
		"turned off":           {service: nlbToNodes + local, pod: own("0")},
		"past the limit":       {pod: own("1h"), want: delays{0, 0, 0, 3 * s, unreadableDelay}},
		"no duration":          {pod: own("soon"), want: delays{0, 0, 0, 3 * s, unreadableDelay}},
	} {
		w := newWorld(t, 1, "leaving").expose(c.service)
		w.Ingresses = append(w.Ingresses, parse(t, c.ingress, &networkingv1.Ingress{}))
		w.Bindings = append(w.Bindings, parse(t, c.binding, &TargetGroupBinding{}))
		parse(t, c.pod, w.pod("a"))
		if got := w.plannerOf(w.pod("a")).delaysOf(w.pod("a")); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestOnlyAServiceThatGoesByReadinessIsWaitedFor(t *testing.T) {
	w := newWorld(t, 1).expose("").expose(`{metadata: {name: peers}, spec: {publishNotReadyAddresses: true}}`)
	slice := func(service, endpoints string) *discoveryv1.EndpointSlice {
		return new(parse(t, `{metadata: {labels: {kubernetes.io/service-name: `+service+`}}, endpoints: [`+endpoints+`]}`,
			&discoveryv1.EndpointSlice{}))
	}
	n := NewNamespace(w.Objects)
	n.SetEndpoints([]*discoveryv1.EndpointSlice{
		slice("web", `{targetRef: {uid: a}}, {targetRef: {uid: b}, conditions: {ready: false}}, {}`),
		slice("peers", `{targetRef: {uid: b}, conditions: {ready: true}}`),
	})
	if n.routed.Len() != 1 || !n.routed.Has("a") {
		t.Errorf("requests go to %v, want a alone", n.routed)
	}
}
