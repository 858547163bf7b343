// Package node tests what runs on a node before its kubelet, with the real binary and a folder for the machine.
package node

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const (
	unitFile = "../../node/lifeboat-reserve.service"
	userData = "../../node/al2023-user-data.sh"
	// fromALargerMachine would keep a kubelet from starting.
	fromALargerMachine = "systemReserved: {memory: 100Ti}"
)

// A machine stands for a node's root folder.
type machine struct {
	t            *testing.T
	root, binary string
}

func newMachine(t *testing.T) machine {
	t.Helper()
	binary, err := lab.Built("bin/lifeboat")
	m := machine{t: t, root: t.TempDir(), binary: binary}
	m.must(err)
	return m
}

func (m machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m machine) read(path string) string {
	m.t.Helper()
	text, err := os.ReadFile(path)
	m.must(err)
	return string(text)
}

func (m machine) put(path, text string) {
	m.t.Helper()
	m.must(os.MkdirAll(filepath.Dir(m.root+path), 0o755))
	m.must(os.WriteFile(m.root+path, []byte(text), 0o644))
}

func (m machine) install() {
	m.t.Helper()
	m.put("/usr/local/bin/other", "")
	m.must(os.Symlink(m.binary, m.root+"/usr/local/bin/lifeboat"))
}

// rooted moves a file's paths into the machine's folder.
func (m machine) rooted(file string) string {
	return strings.NewReplacer("/etc/", m.root+"/etc/", "/usr/local/", m.root+"/usr/local/").Replace(m.read(file))
}

func (m machine) run(program string, args ...string) (string, error) {
	command := exec.CommandContext(m.t.Context(), program, args...)
	command.Env = []string{"PATH=" + m.root + "/usr/local/bin:/usr/bin:/bin", "AWS_EC2_METADATA_DISABLED=true"}
	output, err := command.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		m.t.Fatal(err)
	}
	return string(output), err
}

// expectFiles checks all that a folder of drop-ins holds.
func (m machine) expectFiles(folder string, want ...string) {
	m.t.Helper()
	entries, err := os.ReadDir(m.root + folder)
	m.must(err)
	var got []string
	for _, entry := range entries {
		got = append(got, m.read(filepath.Join(m.root, folder, entry.Name())))
	}
	if !slices.Equal(got, want) {
		m.t.Errorf("%s holds %q, want %q", folder, got, want)
	}
}

// byHand is the result for the size that other programs say this machine has.
func (m machine) byHand(flags string) string {
	m.t.Helper()
	output, err := m.run("sh", "-c",
		`"$0" reserve --cpus "$(getconf _NPROCESSORS_ONLN)" --memory "$(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE)))B" `+
			flags, m.binary)
	if err != nil {
		m.t.Fatalf("%v\n%s", err, output)
	}
	return output
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	// An unknown key is only a warning, so the unit must not be named at all.
	output, err := newMachine(t).run("systemd-analyze", "verify", unitFile)
	if err != nil || strings.Contains(output, filepath.Base(unitFile)) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestKubeletWantsTheUnitAndCanDoWithoutIt(t *testing.T) {
	m := newMachine(t)
	const units = "/etc/systemd/system/"
	m.put(units+"lifeboat-reserve.service", m.read(unitFile))
	m.put(units+"kubelet.service", "[Service]\nExecStart=/bin/true\n")
	output, err := m.run("systemctl", "--root", m.root, "enable", "lifeboat-reserve.service")
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	dump, err := m.run("env", "SYSTEMD_LOG_LEVEL=debug", "SYSTEMD_UNIT_PATH="+m.root+units+":",
		"systemd-analyze", "verify", "kubelet.service")

	m.must(err)
	if !strings.Contains(dump, "Wants: lifeboat-reserve.service") ||
		!strings.Contains(dump, "After: lifeboat-reserve.service") || strings.Contains(dump, "Requires: lifeboat-reserve") {
		t.Errorf("the kubelet does not merely want the unit, and wait for it:\n%s", dump)
	}
}

// startUnit runs the unit's commands in a shell, which reads these lines as systemd does.
func (m machine) startUnit() (string, error) {
	script := []string{"set -e"}
	for line := range strings.Lines(m.rooted(unitFile)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		value, optional := strings.CutPrefix(value, "-")
		switch {
		case key == "EnvironmentFile":
			script = append(script, fmt.Sprintf("if [ -e %[1]s ]; then . %[1]s; fi", value))
		case key == "Environment", strings.HasPrefix(key, "ExecStart"):
			script = append(script, fmt.Sprintf("%s || %t", value, optional))
		}
	}
	return m.run("sh", "-c", strings.Join(script, "\n"))
}

func TestUnitWritesADropInOrLeavesTheKubeletItsDefaults(t *testing.T) {
	const dropIns = "/etc/kubernetes/kubelet.conf.d"
	m := newMachine(t)
	expect := func(succeeds bool, files ...string) {
		t.Helper()
		if output, err := m.startUnit(); (err == nil) != succeeds {
			t.Errorf("%v\n%s", err, output)
		}
		m.expectFiles(dropIns, files...)
	}

	expect(false)
	m.install()
	expect(true, m.byHand("-o kubelet"))
	m.put("/etc/default/lifeboat-reserve", `LIFEBOAT_FLAGS="--profile gke"`)
	expect(true, m.byHand("-o kubelet --profile gke"))
	m.put("/etc/default/lifeboat-reserve", `LIFEBOAT_FLAGS="--profile typo"`)
	m.put(dropIns+"/50-lifeboat.conf", fromALargerMachine)
	expect(false)
}

func TestUserDataWritesANodeConfigOrLeavesTheKubeletItsDefaults(t *testing.T) {
	const (
		dropIns = "/etc/eks/nodeadm.d"
		config  = `{"kind": "KubeletConfiguration", "maxPods": 29}`
	)
	source := newMachine(t)
	checksum := fmt.Sprintf("%x", sha256.Sum256([]byte(source.read(source.binary))))
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(source.binary))))
	defer server.Close()
	for name, tc := range map[string]struct {
		inImage               bool
		path, sha256, kubelet string
		complaint             string
	}{
		"in the image": {true, "/absent", "", config, ""},
		"downloaded":   {false, "/lifeboat", checksum, config, ""},
		"no download":  {false, "/absent", checksum, config, "404"},
		"another file": {false, "/lifeboat", strings.Repeat("0", 64), config, "did NOT match"},
		"no checksum":  {false, "/lifeboat", "", config, "no properly formatted"},
		"nodeadm reserves it all": {
			true, "", "", `{"kind": "KubeletConfiguration", "systemReserved": {"memory": "100Ti"}}`, "too small",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.put("/usr/local/bin/other", "")
			m.put("/etc/kubernetes/kubelet/config.json", tc.kubelet)
			m.put(dropIns+"/50-lifeboat.yaml", fromALargerMachine)
			if tc.inImage {
				m.install()
			}
			script := strings.NewReplacer("profile='openshift'", "profile='aks'", "url=''", "url='"+server.URL+tc.path+"'",
				"sha256=''", "sha256='"+tc.sha256+"'").Replace(m.rooted(userData))

			output, err := m.run("sh", "-c", script)

			if err != nil || !strings.Contains(output, tc.complaint) || (output == "") != (tc.complaint == "") {
				t.Errorf("%v\n%s", err, output)
			}
			if tc.complaint == "" {
				m.expectFiles(dropIns, m.byHand("-o nodeadm --profile aks --max-pods 29"))
			} else {
				m.expectFiles(dropIns)
			}
		})
	}
}

func TestUserDataGoesByTheMaxPodsThatNodeadmPutInADropIn(t *testing.T) {
	m := newMachine(t)
	m.install()
	m.put("/etc/kubernetes/kubelet/config.json", `{"kind": "KubeletConfiguration", "maxPods": 29}`)
	m.put("/etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf", `{"kind": "KubeletConfiguration", "maxPods": 12}`)
	m.put("/etc/kubernetes/kubelet/config.json.d/50-other.conf", "kind: KubeletConfiguration\nmaxOpenFiles: 9\n")
	m.put("/etc/kubernetes/kubelet/config.json.d/README", "not a drop-in")

	output, err := m.run("sh", "-c", strings.Replace(m.rooted(userData), "profile='openshift'", "profile='eks'", 1))

	if err != nil || output != "" {
		t.Errorf("%v\n%s", err, output)
	}
	m.expectFiles("/etc/eks/nodeadm.d", m.byHand("-o nodeadm --profile eks --max-pods 12"))
}
