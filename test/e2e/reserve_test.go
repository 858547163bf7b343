package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestCheckFailsIfAnyNodeReservesTooLittle(t *testing.T) {
	s := newScene(t, lab.Settings{Cluster: "reservationProfile: gke"})
	instances := s.launch(s.Name, 2)
	allocatable := func(instance, cpu, memory string) {
		s.patchNode(instance, fmt.Sprintf(`{"status": {"allocatable": {"cpu": %q, "memory": %q}}}`, cpu, memory), "status")
	}
	check := func(flags ...string) *run {
		return s.lifeboat(append([]string{"reserve", "--check", "-l", "lab/site=" + s.Name}, flags...)...)
	}
	allocatable(instances[0], "7500m", "28Gi")
	allocatable(instances[1], "7500m", "30Gi")

	check().expectExit(0, lab.NodeName(instances[0]), lab.NodeName(instances[1]), "enough")
	check("--config", s.ConfigFile()).expectExit(1, "too-little: it lacks 1597Mi of memory",
		"1 of 2 nodes reserve too little for the profile gke")

	var report struct {
		Profile string `json:"profile"`
		Nodes   []struct {
			Name     string   `json:"name"`
			Result   string   `json:"result"`
			Reserved recorded `json:"reserved"`
			Wanted   recorded `json:"wanted"`
		} `json:"nodes"`
	}
	s.must(json.Unmarshal([]byte(check("--profile=gke", "-o=json").expectExit(1).stdout.String()), &report))
	for i, want := range []string{
		"enough map[cpu:500m ephemeral-storage:0 memory:4Gi]", "too-little map[cpu:500m ephemeral-storage:0 memory:2Gi]",
	} {
		want = fmt.Sprintf("{%s %s map[cpu:90m ephemeral-storage:0 memory:3645Mi]}", lab.NodeName(instances[i]), want)
		if got := fmt.Sprint(report); report.Profile != "gke" || !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	s.lifeboat("reserve", "--check", "-l", "pool=none").expectExit(1, "no node matches")
}

func TestReserveAsksEC2AboutAnInstanceType(t *testing.T) {
	s := newScene(t, lab.Settings{})
	reserve := func(args ...string) *run {
		r := s.prepare("lifeboat", append([]string{"reserve", "--profile=eks", "-o=env"}, args...)...)
		r.Env = append(r.Env, s.Cloud.Environment()...)
		return r.start()
	}

	reserve("--instance-type=M5.large").expectExit(0, "cpu=70m,ephemeral-storage=1Gi,memory=574Mi")
	reserve("--instance-type=m5.large", "--max-pods=110").expectExit(0, "memory=1465Mi")
	reserve("--instance-type=m5.huge").expectExit(1, `instance type "m5.huge"`, "do not exist")
	asked := s.Cloud.Calls("DescribeInstanceTypes")
	reserve("--local").expectExit(0, "memory=1465Mi", "110 were assumed")
	if s.Cloud.Calls("DescribeInstanceTypes")+s.Cloud.Calls("DescribeInstances") != asked {
		t.Error("--local asked EC2")
	}
}
