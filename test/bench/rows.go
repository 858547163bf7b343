package main

import (
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A heat is a contender on a work, run a number of times.
type heat struct {
	work work
	contender
	runs int
}

// A row is some heats, and the targets that they are held against.
type row struct {
	name  string
	heats []heat
	judge func(results) []verdict
}

// A verdict is a measured value beside its target. A zero sign makes it only a figure.
type verdict struct {
	what          string
	value, target float64
	sign          string
}

func (v verdict) holds() bool {
	switch v.sign {
	case "≤":
		return v.value <= v.target
	case "<":
		return v.value < v.target
	case "≥":
		return v.value >= v.target
	case "=":
		return v.value == v.target
	}
	return true
}

func seconds(o outcome) float64  { return o.seconds }
func outages(o outcome) float64  { return o.outages }
func requests(o outcome) float64 { return o.requests }
func read(o outcome) float64     { return o.read }
func memory(o outcome) float64   { return o.memory }
func newPods(o outcome) float64  { return o.newPods }

func bothWays(w work, runs int) []heat { return []heat{{w, command, runs}, {w, onHooks, runs}} }

func forBoth(judge func(c contender) []verdict) (all []verdict) {
	for _, c := range []contender{command, onHooks} {
		for _, v := range judge(c) {
			v.what = c.name + ": " + v.what
			all = append(all, v)
		}
	}
	return all
}

// either picks the command's target, or the functions'.
func either(c contender, ofCommand, ofFunctions float64) float64 {
	if c.name == command.name {
		return ofCommand
	}
	return ofFunctions
}

func workersRow(w work) row {
	return row{w.name, []heat{{w, fiveWorkers, 3}, {w, oneWorker, 3}}, func(r results) []verdict {
		return []verdict{
			{"5 workers, times as fast as 1", r.median(w, oneWorker, seconds) / r.median(w, fiveWorkers, seconds), 4.5, "≥"},
		}
	}}
}

func rows() []row {
	one, ten := work{name: "one", nodes: 1, singles: 1}, work{name: "workers", nodes: 10, singles: 1}
	wide := work{name: "wide", nodes: 116, singles: 1}
	large := fleet.with("large", func(w *work) { w.nodes, w.namespaces, w.spotAfter = 500, 10, 30*time.Second })
	idle := fleet.with("idle", func(w *work) { w.nodes, w.spotAfter = 1, time.Second })
	crowded := fleet.with("bystanders", func(w *work) { w.bystanders = 5000 })
	unlabelled := crowded.with("unlabelled", func(w *work) { w.unlabelled = true })
	exposed := fleet.with("services", func(w *work) { w.exposed = true })
	throttled := fleet.with("throttled", func(w *work) { w.throttled = true })
	rivals, alone := []heat{{fleet, kubectlAtOnce, 3}, {fleet, script, 3}}, []heat{{idle, onOneSpot, 3}}
	return []row{
		{"fleet", append(bothWays(fleet, 3), rivals...), func(r results) []verdict {
			ratio := func(a, b contender) float64 { return r.median(fleet, a, seconds) / r.median(fleet, b, seconds) }
			return append(forBoth(func(c contender) []verdict {
				return []verdict{
					{"time ÷ kubectl's", ratio(c, kubectlAtOnce), either(c, 0.75, 0.85), "≤"},
					{"time ÷ the bare script's", ratio(c, script), either(c, 1.1, 1.2), "≤"},
					{"outages, in the worst run", r.most(fleet, c, outages), 0, "="},
					{"new pods per moved pod, in the worst run", r.most(fleet, c, newPods), 1, "="},
				}
			}), verdict{what: script.name + ": time ÷ kubectl's", value: ratio(script, kubectlAtOnce)})
		}},
		{
			"services", append(bothWays(exposed, 3), heat{exposed, hasty, 3}, heat{exposed, kubectlAtOnce, 3}),
			func(r results) []verdict {
				more := func(figure func(outcome) float64) float64 {
					return r.median(exposed, command, figure) - r.median(exposed, hasty, figure)
				}
				patches := func(o outcome) float64 {
					return float64(o.kinds[lab.Request{Verb: "patch", Resource: "pods"}]+
						o.kinds[lab.Request{Verb: "patch", Resource: "pods/status"}]) / float64(exposed.pods())
				}
				return append(forBoth(func(c contender) []verdict {
					ratio := r.median(exposed, c, seconds) / r.median(exposed, kubectlAtOnce, seconds)
					return []verdict{{"time ÷ kubectl's", ratio, 1, "<"}}
				}),
					verdict{"seconds more than with no withdrawal ÷ one wait", more(seconds) / withdrawDelay.Seconds(), 1.25, "≤"},
					verdict{"patches more for each pod", more(patches), 1.05, "≤"},
					verdict{what: "writes more for each pod, with dry runs", value: more(func(o outcome) float64 { return o.writes })})
			},
		},
		{"one", bothWays(one, 3), func(r results) []verdict {
			return forBoth(func(c contender) []verdict {
				return []verdict{{"time ÷ the floor", r.median(one, c, seconds) / floor.Seconds(), 1.25, "≤"}}
			})
		}},
		workersRow(ten),
		workersRow(ten.with("latency", func(w *work) { w.latency = 50 * time.Millisecond })),
		{"wide", append(bothWays(wide, 3), heat{wide, kubectlInTurn, 1}), func(r results) []verdict {
			return forBoth(func(c contender) []verdict {
				return []verdict{
					{"times as fast as kubectl", r.median(wide, kubectlInTurn, seconds) / r.median(wide, c, seconds), 22, "≥"},
				}
			})
		}},
		{"spot", []heat{{fleet, onSpot, 3}, {fleet, kubectlCordon, 3}}, func(r results) []verdict {
			cordoned := func(o outcome) float64 { return o.cordonSeconds }
			return []verdict{
				{
					"time to cordon ÷ kubectl's", r.median(fleet, onSpot, cordoned) / r.median(fleet, kubectlCordon, cordoned), 2, "≤",
				},
				{"seconds to drain, in the worst run", r.most(fleet, onSpot, seconds), 120, "<"},
				{"pods killed, in the worst run", r.most(fleet, onSpot, func(o outcome) float64 { return o.killed }), 0, "="},
			}
		}},
		{"large", slices.Concat(bothWays(fleet, 3), bothWays(large, 1), alone), func(r results) []verdict {
			release := func(o outcome) float64 { return o.releaseSeconds }
			busy := r.median(large, onHooks, release)
			return append(forBoth(func(c contender) []verdict {
				return []verdict{
					{
						"time per pod ÷ the fleet's",
						r.median(large, c, seconds) / r.median(fleet, c, seconds) * float64(fleet.pods()) / float64(large.pods()),
						1.25, "≤",
					},
					{"requests per pod ÷ the fleet's", r.median(large, c, requests) / r.median(fleet, c, requests), 1.5, "≤"},
				}
			}), verdict{
				"the functions' time ÷ the command's",
				r.median(large, onHooks, seconds) / r.median(large, command, seconds), 1.1, "≤",
			},
				verdict{"the functions' requests per pod", r.median(large, onHooks, requests), 5, "≤"},
				verdict{"MB of the largest function", r.most(large, onHooks, memory), 150, "<"},
				verdict{what: "one spot node meanwhile: seconds to its first release", value: busy},
				verdict{
					"a spot node's time to its first release ÷ that on an idle cluster",
					busy / r.median(idle, onOneSpot, release), 3, "≤",
				})
		}},
		{"bystanders", append(bothWays(fleet, 3), bothWays(crowded, 1)...), func(r results) []verdict {
			return forBoth(func(c contender) []verdict {
				return []verdict{{"bytes read ÷ the fleet's", r.median(crowded, c, read) / r.median(fleet, c, read), 1.2, "<"}}
			})
		}},
		{"unlabelled", append(bothWays(fleet, 3), bothWays(unlabelled, 1)...), func(r results) []verdict {
			return forBoth(func(c contender) []verdict {
				return []verdict{{"bytes read ÷ the fleet's", r.median(unlabelled, c, read) / r.median(fleet, c, read), 1.5, "≤"}}
			})
		}},
		{"throttled", append(bothWays(throttled, 1), heat{throttled, kubectlAtOnce, 1}), func(r results) (all []verdict) {
			critical := func(c contender) float64 {
				return r.median(throttled, c, func(o outcome) float64 { return o.criticalSeconds })
			}
			for _, c := range []contender{command, onHooks, kubectlAtOnce} {
				all = append(all,
					verdict{
						what:  c.name + ": time ÷ kubectl's",
						value: r.median(throttled, c, seconds) / r.median(throttled, kubectlAtOnce, seconds),
					},
					verdict{what: c.name + ": controllers' writes per pod", value: r.median(throttled, c, func(o outcome) float64 {
						return o.controllerWrites
					})},
					verdict{what: c.name + ": seconds until every critical pod has a replacement", value: critical(c)})
			}
			return append(all,
				verdict{
					"critical pods' wait for replacements, the functions' ÷ the command's",
					critical(onHooks) / critical(command), 4, "≤",
				})
		}},
	}
}
