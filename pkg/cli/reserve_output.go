package cli

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/lifeboat-k8s/lifeboat/internal/kubelet"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// quantities are the JSON output of reserve.
type quantities struct {
	CPU     string `json:"cpu"`
	Memory  string `json:"memory"`
	Storage string `json:"ephemeral-storage"`
}

func quantitiesOf(r reserve.Resources) quantities {
	return quantities{r.CPU.String(), r.Memory.String(), r.Storage.String()}
}

func (f *reserveFlags) format() (func(sizing) ([]byte, error), error) {
	file := func(write func(reserve.Reservation) ([]byte, error)) func(sizing) ([]byte, error) {
		return func(s sizing) ([]byte, error) { return write(s.Reservation) }
	}
	switch f.output {
	case "table":
		// A kubelet that found a table among its settings would not start.
		if !f.flags.Changed("output") &&
			slices.Contains([]string{".conf", ".yaml", ".yml", ".json", ".env", ".toml"}, filepath.Ext(f.write)) {
			return nil, fmt.Errorf("say what %s should hold: pass -o kubelet, nodeadm, bottlerocket, env or json", f.write)
		}
		return sizingTable, nil
	case "json":
		return sizingJSON, nil
	case "env":
		return file(kubelet.Environment), nil
	case "kubelet":
		return file(kubelet.DropIn), nil
	case "nodeadm":
		return file(kubelet.NodeConfig), nil
	case "bottlerocket":
		return file(kubelet.Bottlerocket), nil
	}
	return nil, fmt.Errorf("--output is %q: use table, json, env, kubelet, nodeadm or bottlerocket", f.output)
}

func sizingJSON(s sizing) ([]byte, error) {
	var text bytes.Buffer
	err := writeJSON(&text, quantitiesOf(s.Resources))
	return text.Bytes(), err
}

func sizingTable(s sizing) ([]byte, error) {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RESOURCE\tCAPACITY\tRESERVED\tALLOCATABLE")
	fmt.Fprintf(table, "cpu\t%d\t%s\t%s\n", s.machine.CPUs, s.CPU, s.allocatable.CPU)
	fmt.Fprintf(table, "memory\t%s\t%s\t%s\n", s.machine.Memory.Down(), s.Memory, s.allocatable.Memory.Down())
	fmt.Fprintf(table, "ephemeral-storage\t-\t%s\t-\n", s.Storage)
	fmt.Fprintf(table, "pods\t%[1]d\t-\t%[1]d\n", s.machine.MaxPods)
	fmt.Fprintf(table, "\nThe profile %s fills %s.\n", s.Profile, s.Field)
	err := table.Flush()
	return text.Bytes(), err
}
