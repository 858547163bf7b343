package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ticksPerSecond is the unit of /proc on every architecture that Linux runs Go on.
const ticksPerSecond = 100

// processorTime is in seconds. The lab is this process, with its stand-in for AWS, and the runtime emulators.
type processorTime struct{ contender, controlPlane, lab float64 }

func (p processorTime) since(before processorTime) processorTime {
	return processorTime{p.contender - before.contender, p.controlPlane - before.controlPlane, p.lab - before.lab}
}

// processorUsed sums this process and its descendants. Children that have ended are a contender's commands.
func processorUsed(programs []string) (used processorTime) {
	var add func(pid string)
	add = func(pid string) {
		// proc_pid_stat(5) has the fields.
		stat, _ := os.ReadFile(filepath.Join("/proc", pid, "stat"))
		head, tail, _ := strings.Cut(string(stat), ") ")
		_, name, _ := strings.Cut(head, "(")
		fields := strings.Fields(tail)
		if len(fields) < 15 {
			return
		}
		own := secondsOf(fields[11:13])
		switch {
		case pid == "self":
			used.lab, used.contender = used.lab+own, used.contender+secondsOf(fields[13:15])
		case slices.Contains(programs, name):
			used.contender += own
		case name == "aws-lambda-rie", name == "toxiproxy":
			used.lab += own
		default:
			used.controlPlane += own
		}
		for _, child := range childrenOf(pid) {
			add(child)
		}
	}
	add("self")
	return used
}

func secondsOf(ticks []string) (seconds float64) {
	for _, text := range ticks {
		count, _ := strconv.ParseFloat(text, 64)
		seconds += count / ticksPerSecond
	}
	return seconds
}

func childrenOf(pid string) (children []string) {
	threads, _ := filepath.Glob(filepath.Join("/proc", pid, "task", "*", "children"))
	for _, thread := range threads {
		listed, _ := os.ReadFile(thread)
		children = append(children, strings.Fields(string(listed))...)
	}
	return children
}
