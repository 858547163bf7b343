package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestInputPastALimitIsRefusedUnderACapOnMemoryAndTime(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	const mib = 1 << 20
	inspect, configure := []string{"inspect"}, []string{"reserve", "--cpus=2", "--memory=8Gi", "--config"}
	wrapped, laughs := "{}", []string{"a0: &a0 [x, x]"}
	for i := range 12 {
		wrapped = `{"body": ` + strconv.Quote(wrapped) + `}`
		laughs = append(laughs, fmt.Sprintf("a%d: &a%[1]d [%s]", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9)))
	}
	// Written as \u005c, a backslash does not double with each layer.
	quote := strings.NewReplacer(`\`, `\u005c`, `"`, `\u0022`)
	quoted := func(text string, layers int) string {
		for range layers {
			text = `"` + quote.Replace(text) + `"`
		}
		return text
	}
	for i, c := range []struct {
		command       []string
		text, refusal string
	}{
		{inspect, "", "larger than the limit of 16 MiB"},
		{inspect, "[" + strings.Repeat("0,", 7*mib) + "0]", "limit of 200000 records"},
		{inspect, strings.Repeat("0\n", 7*mib), "limit of 200000 records"},
		{inspect, strings.Repeat("["+strings.Repeat("0,", 1000)+"0]", 7000), "limit of 200000 records"},
		{
			inspect,
			`{"source": "aws.health", "detail-type": "AWS Health Event", "detail": {"affectedEntities": [` +
				strings.Repeat("{},", 5*mib) + "{}]}}", "limit of 200000 records",
		},
		{inspect, strings.Repeat("[", 15*mib), "exceeded max depth"},
		{inspect, wrapped, "limit of 10 layers"},
		{inspect, quoted(strings.Repeat(" ", mib/2)+"{}", 300), "limit of 10 layers"},
		{inspect, quoted(strings.Repeat(" ", 15*mib)+"{}", 10), "limit of 48 MiB"},
		{configure, "", "larger than the limit of 1 MiB"},
		{configure, strings.Repeat("[", mib), "exceeded max depth"},
		{configure, strings.Repeat("a: 1\n", mib/5), "limit of 50 keys"},
		{configure, "clusters: [" + strings.Repeat("{},", mib/4) + "]", "limit of 50000 keys and values"},
		{configure, strings.Join(laughs, "\n"), "limit of 50000 keys and values"},
		{configure, "clusters: &loop [*loop]", "limit of 20 levels"},
	} {
		path := "/dev/zero"
		if c.text != "" {
			path = filepath.Join(s.Dir, strconv.Itoa(i))
			s.must(os.WriteFile(path, []byte(c.text), 0o600))
		}
		capped := s.command("lifeboat")
		// The time is the processor's, so that a busy machine does not fail this.
		capped.Args = append([]string{"sh", "-c", `ulimit -d 400000 && ulimit -t 10 && exec "$@"`, "sh", capped.Path},
			append(c.command, path)...)
		capped.Path = "/bin/sh"
		if output := capped.start().expectExit(1, c.refusal).output(); len(output) > 2000 {
			t.Errorf("%s: %d bytes are no clear refusal", c.refusal, len(output))
		}
	}
}
