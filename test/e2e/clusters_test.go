package e2e

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// addSilentCluster gives EKS a cluster whose endpoint takes connections and never answers.
func (s *scene) addSilentCluster(name string) (refuse func()) {
	s.t.Helper()
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	s.must(err)
	s.Cloud.AddCluster(cloud.Cluster{Name: name, Endpoint: "https://" + listener.Addr().String()})
	refuse = func() { listener.Close() }
	s.t.Cleanup(refuse)
	return refuse
}

func (s *scene) expectLoggedInOrder(first, second string) {
	s.t.Helper()
	s.awaitLog(first)
	s.awaitLog(second)
	log := s.log.String()
	if regexp.MustCompile(first).FindStringIndex(log)[0] > regexp.MustCompile(second).FindStringIndex(log)[0] {
		s.t.Errorf("%q came after %q", first, second)
	}
}

func TestTwoClustersDrainAtOnceWhileAThirdIsDown(t *testing.T) {
	ctx, second := t.Context(), ownPlane(t)
	eks := newSoleScene(t, lab.Settings{})
	annex, err := eks.Annex(ctx, second, eks.Name+"-kops")
	eks.must(err)
	kops := &scene{Site: annex, t: t, log: eks.log}
	kubeconfig, err := second.AccountKubeconfig(ctx)
	eks.must(err)
	eks.Cloud.PutSecret("lifeboat/kops", kubeconfig)
	down, refuse := eks.Name+"-down", eks.addSilentCluster("down")
	eks.Cloud.AddGroup(cloud.Group{Name: down})
	eks.must(eks.Configure(lab.Settings{OtherClusters: fmt.Sprintf(
		"{name: kops.example.com, kubeconfigSecret: lifeboat/kops, groups: [name: %s]}, {name: down, groups: [name: %s]}",
		kops.Name, down)}))
	for _, group := range []string{eks.Name, kops.Name, down} {
		eks.AddHook(group)
	}
	web := lab.Workload{Name: "web", Budget: minAvailable(1)}
	stranded, first, other := eks.Cloud.Launch(down), eks.populate(1, 1, web)[0], kops.populate(1, 1, web)[0]

	// All three wait before the poller starts, so they are one batch.
	eks.Cloud.ScaleIn(stranded, first, other)
	eks.startFunctions()

	eks.awaitRetired(first)
	kops.awaitRetired(other)
	eks.expectNoDip()
	kops.expectNoDip()
	for _, name := range []string{"production", "kops.example.com"} {
		eks.expectLoggedInOrder("msg=release cluster="+name, `msg="could not cordon" cluster=down`)
		eks.expectLoggedInOrder("msg=release cluster="+name, "msg=finished")
	}
	eks.awaitLog(`msg="could not look at the node" cluster=down`)
	if action := eks.Cloud.Instance(stranded).Actions[0]; action.Result != "" || len(action.Heartbeats) == 0 {
		t.Errorf("the instance of the cluster that is down has %+v, want it held", action)
	}

	// The other two functions get into both clusters too.
	refuse()
	eks.AddLaunchHook(kops.Name)
	launched := kops.launch(kops.Name, 1)[0]
	eks.awaitLog(`msg=launched instance=` + launched + `.*annotated=true`)
	if err := eks.sweep(); err == nil ||
		strings.Count(err.Error(), "cluster down: ") != strings.Count(err.Error(), "\n")+1 {
		t.Errorf("the sweep ended with %v, want errors of the cluster that is down alone", err)
	}
	for _, s := range []*scene{eks, kops} {
		s.expectRecorded(s.Cloud.Running(s.Name)[0], byDefault)
	}
}
