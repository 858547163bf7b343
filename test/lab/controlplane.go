// Package lab runs lifeboat against a real Kubernetes control plane and a stand-in for AWS,
// all on loopback. It serves this project's tests and demo, and is no part of its API.
package lab

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// ServiceRange has the Services' addresses, of which the API server's is the first.
const ServiceRange, apiServiceAddress = "10.96.0.0/16", "10.96.0.1"

//go:embed kwok.yaml
var kwokStages []byte

// A ControlPlane is etcd, the API server, the controller manager and the scheduler, with kwok as the kubelets.
type ControlPlane struct {
	// Client has every right.
	Client kubernetes.Interface
	// Kubeconfig is the path of the administrator's.
	Kubeconfig string

	dir, endpoint, token string
	// host is where the API server and the stand-in for AWS listen.
	host          string
	hasKubelets   bool
	isLongLived   bool
	audited       []User
	controllers   *Process
	authority     []byte
	authenticator *httptest.Server
	processes     []*Process

	toxicsMu sync.Mutex
	toxics   *toxiproxy.Client

	rollouts    sync.Once
	rolloutsErr error
}

// StartControlPlane brings up an empty cluster with the output of `lifeboat rbac` applied.
// It counts the requests of the given users.
func StartControlPlane(ctx context.Context, audited ...User) (*ControlPlane, error) {
	return StartControlPlaneOn(ctx, Loopback, audited...)
}

// StartControlPlaneOn is StartControlPlane for clients that cannot reach this machine's loopback.
func StartControlPlaneOn(ctx context.Context, host string, audited ...User) (*ControlPlane, error) {
	return (&ControlPlane{host: host, audited: audited}).startWithKwok(ctx)
}

func (c *ControlPlane) startWithKwok(ctx context.Context) (*ControlPlane, error) {
	return c.start(ctx, c.startKwok, c.startControllers, c.GrantRights)
}

// StartForKubelets has no kwok, and listens on the given address of a network that is the caller's own.
func StartForKubelets(ctx context.Context, host string) (*ControlPlane, error) {
	c := &ControlPlane{host: host, hasKubelets: true}
	return c.start(ctx, c.startControllers, c.GrantRights)
}

// StartAPIServer brings up a cluster in which nothing happens by itself.
func StartAPIServer(ctx context.Context, audited ...User) (*ControlPlane, error) {
	return (&ControlPlane{host: Loopback, audited: audited}).start(ctx)
}

func (c *ControlPlane) start(ctx context.Context, then ...func(context.Context) error) (_ *ControlPlane, err error) {
	if c.dir, err = os.MkdirTemp("", "lifeboat-lab-"); err != nil {
		return nil, err
	}
	c.Kubeconfig, c.authenticator = filepath.Join(c.dir, "kubeconfig"), startAuthenticator()
	for _, step := range slices.Insert(then, 0, c.startAPIServer) {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, c.Stop())
		}
	}
	return c, nil
}

// StartScheduler takes the text of a KubeSchedulerConfiguration, in which the administrator's file is "kubeconfig".
func (c *ControlPlane) StartScheduler(ctx context.Context, config string) error {
	if err := os.WriteFile(filepath.Join(c.dir, "scheduler.yaml"), []byte(config), 0o600); err != nil {
		return err
	}
	return c.run(ctx, started, "kube-scheduler", "--config=scheduler.yaml", "--secure-port=0")
}

// Stop ends every process, and removes the cluster's files.
func (c *ControlPlane) Stop() error {
	for _, p := range slices.Backward(c.processes) {
		p.Stop()
	}
	c.authenticator.Close()
	return os.RemoveAll(c.dir)
}

// Proxy serves the API server on loopback, with the administrator's rights, and shows each request to see.
func (c *ControlPlane) Proxy(see func(*http.Request)) (*httptest.Server, error) {
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	if err != nil {
		return nil, err
	}
	target, targetErr := url.Parse(c.endpoint)
	transport, transportErr := rest.TransportFor(config)
	if err := errors.Join(targetErr, transportErr); err != nil {
		return nil, err
	}
	return httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		see(r.In)
		r.SetURL(target)
	}}), nil
}

// Kubectl runs kubectl as the administrator.
func (c *ControlPlane) Kubectl(ctx context.Context, stdin []byte, args ...string) error {
	command, err := Command(ctx, c.dir, "kubectl", append([]string{"--kubeconfig", c.Kubeconfig}, args...)...)
	if err != nil {
		return err
	}
	command.Stdin = bytes.NewReader(stdin)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %v: %w\n%s", args, err, output)
	}
	return nil
}

func (c *ControlPlane) run(ctx context.Context, ready func(context.Context) bool, tool string, args ...string) error {
	// A small machine is short of processor time before it is short of memory.
	p, err := StartProcess(ctx, c.dir, []string{"GOGC=300", "GOMEMLIMIT=3GiB"}, tool, args...)
	if err != nil {
		return err
	}
	c.processes = append(c.processes, p)
	return p.Await(ctx, ready)
}

func (c *ControlPlane) startAPIServer(ctx context.Context) error {
	addresses, err := FreeAddresses(ctx, 3)
	if err != nil {
		return err
	}
	etcd, peer := "http://"+addresses[0], "http://"+addresses[1]
	_, port, err := net.SplitHostPort(addresses[2])
	if err != nil {
		return err
	}
	// Pods that do not run need no token, and no way to the API server.
	podFlags := []string{"--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount"}
	if c.hasKubelets {
		podFlags = nil
	}
	c.endpoint = "https://" + net.JoinHostPort(c.host, port)
	if err := c.writeCredentials(); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.ContentType, config.UserAgent = -1, runtime.ContentTypeProtobuf, "lab"
	if c.Client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	err = c.run(ctx, Listening(addresses[0]), "etcd", "--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	ready := func(ctx context.Context) bool {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil
	}
	return c.run(ctx, ready, "kube-apiserver", append(podFlags, "--etcd-servers="+etcd,
		// With this API the scheduler saves up its Events while it closes those of deleted namespaces, and then sends
		// thousands at once. That silences the API server for some 15 s. Without it, it sends one at a time.
		fmt.Sprint("--runtime-config=events.k8s.io/v1=", !c.isLongLived),
		"--bind-address="+c.host, "--advertise-address="+c.host, "--secure-port="+port,
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--service-cluster-ip-range="+ServiceRange,
		"--service-account-key-file=signing.key",
		"--service-account-signing-key-file=signing.key", "--service-account-issuer="+c.endpoint,
		"--token-auth-file=tokens.csv", "--authentication-token-webhook-config-file=authenticator",
		"--authentication-token-webhook-version=v1",
		"--audit-policy-file=audit.yaml", "--audit-log-path=audit.log", "--audit-log-maxsize=0",
		"--authorization-mode=RBAC",
		// Kubernetes 1.30 would drop mismatchLabelKeys from the workloads that have it.
		"--feature-gates=MatchLabelKeysInPodAffinity=true",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement")...)
}

func started(context.Context) bool { return true }

func (c *ControlPlane) startKwok(ctx context.Context) error {
	if err := os.WriteFile(filepath.Join(c.dir, "kwok.yaml"), kwokStages, 0o600); err != nil {
		return err
	}
	return c.run(ctx, started, "kwok", "--kubeconfig=kubeconfig", "--config=kwok.yaml", "--manage-all-nodes",
		"--cidr=10.0.0.0/16", "--node-lease-duration-seconds=200")
}

func (c *ControlPlane) startControllers(ctx context.Context) error {
	// Real clusters hold the controller manager to 20 requests a second, which would set the pace of every test.
	unlimited := []string{"--kube-api-qps=5000", "--kube-api-burst=10000"}
	return errors.Join(
		c.run(ctx, started, "kube-scheduler",
			append(unlimited, "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false")...),
		c.startControllerManager(ctx, unlimited...),
	)
}

func (c *ControlPlane) startControllerManager(ctx context.Context, limits ...string) error {
	accounts := c.Client.CoreV1().ServiceAccounts("default")
	controlling := func(ctx context.Context) bool {
		_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
		return err == nil
	}
	kubeconfig, err := c.KubeconfigOf(Controllers, c.Address())
	if err != nil {
		return err
	}
	err = c.run(ctx, controlling, "kube-controller-manager", append(limits,
		"--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false", "--node-monitor-grace-period=200s",
		"--service-account-private-key-file=signing.key", "--root-ca-file=server.crt")...)
	c.controllers = c.processes[len(c.processes)-1]
	return err
}

// ThrottleControllers starts the controller manager again, with its default limit on requests.
func (c *ControlPlane) ThrottleControllers(ctx context.Context) error {
	c.controllers.Stop()
	// It shows that it is back by making this account again.
	if err := c.Client.CoreV1().ServiceAccounts("default").Delete(ctx, "default", metav1.DeleteOptions{}); err != nil {
		return err
	}
	return c.startControllerManager(ctx)
}

// GrantRights is the second step of an install. The handlers have no other rights in the lab.
func (c *ControlPlane) GrantRights(ctx context.Context) error {
	command, err := Command(ctx, c.dir, "lifeboat", "rbac", "--service-account")
	if err != nil {
		return err
	}
	manifests, err := command.Output()
	if err != nil {
		return fmt.Errorf("lifeboat rbac: %w", err)
	}
	return c.Kubectl(ctx, manifests, "apply", "-f", "-")
}

// AccountKubeconfig is the text of one that signs in as lifeboat's service account, as for a cluster that is not EKS.
func (c *ControlPlane) AccountKubeconfig(ctx context.Context) (string, error) {
	var token []byte
	err := Await(ctx, "the service account's token", func(ctx context.Context) (bool, error) {
		secret, err := c.Client.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, "lifeboat", metav1.GetOptions{})
		if err == nil {
			token = secret.Data["token"]
		}
		return len(token) > 0, err
	})
	if err != nil {
		return "", err
	}
	text, err := clientcmd.Write(kubeconfig(&api.Cluster{Server: c.endpoint, CertificateAuthorityData: c.authority},
		string(token)))
	return string(text), err
}
