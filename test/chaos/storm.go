package chaos

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// A storm decides when a plan's faults strike, and counts them.
type storm struct {
	faults []Fault

	mu      sync.Mutex
	dice    *rand.Rand
	raging  bool
	struck  map[Fault]int
	written map[string]bool
}

func newStorm(p Plan) *storm {
	return &storm{
		faults: p.Faults, dice: rand.New(rand.NewPCG(p.Seed, 0)), struck: map[Fault]int{}, written: map[string]bool{},
	}
}

// strikes throws the dice at a place where the fault could happen.
func (s *storm) strikes(fault Fault) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.raging || !slices.Contains(s.faults, fault) {
		return false
	}
	// The first chance is always taken, so that no fault of a plan goes untried.
	strikes := s.struck[fault] == 0 ||
		s.dice.Float64() < rates[slices.IndexFunc(rates, func(r rate) bool { return r.fault == fault })].chance
	if strikes {
		s.struck[fault]++
	}
	return strikes
}

// killsAfter is true once for each distinct write, so that the work still gets done.
func (s *storm) killsAfter(call lab.Call) bool {
	s.mu.Lock()
	repeated := s.written[call.What]
	s.written[call.What] = true
	s.mu.Unlock()
	return call.Writes && !repeated && s.strikes(KillAfterEachWrite)
}

func (s *storm) setRaging(raging bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raging = raging
}

func (s *storm) counts() map[Fault]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.struck)
}

// A spell is a timed fault. It returns how to end it, or nil if it is over at once.
type spell struct {
	fault  Fault
	times  int
	length time.Duration
	cast   func() (end func() error, _ error)
}

func spellsOn(site *lab.Site, n *network) []spell {
	once := func(do func()) func() (func() error, error) {
		return func() (func() error, error) { do(); return nil, nil }
	}
	return []spell{
		{KillAtRandom, 3, 0, once(site.Crash)},
		{ExpiredToken, 3, 0, once(n.expireTokens)},
		{DeadConnections, 2, 0, once(n.killConnections)},
		{Latency, 1, 25 * time.Second, n.poison("latency", 1, toxiproxy.Attributes{"latency": 250, "jitter": 200})},
		{Resets, 1, 20 * time.Second, n.poison("reset_peer", 0.5, toxiproxy.Attributes{"timeout": 300})},
		{Outage, 1, time.Minute, func() (func() error, error) { return n.kubernetes.Enable, n.kubernetes.Disable() }},
	}
}

// rage casts the plan's spells, and ends every fault after stormLength, or with the context.
func (s *storm) rage(ctx context.Context, seed uint64, spells []spell) error {
	// A drain with no trouble takes about this long, so the first of each kind falls within it.
	const early = 8 * time.Second
	ctx, cancel := context.WithTimeout(ctx, stormLength)
	defer cancel()
	dice := rand.New(rand.NewPCG(seed, 1))
	var casting errgroup.Group
	for _, sp := range spells {
		for i := range sp.times {
			at := time.Duration(dice.Float64() * float64(early*time.Duration(1+2*i)))
			casting.Go(func() error {
				if !slices.Contains(s.faults, sp.fault) || !lab.Sleep(ctx, at) {
					return nil
				}
				return s.cast(ctx, sp)
			})
		}
	}
	<-ctx.Done()
	s.setRaging(false)
	return casting.Wait()
}

func (s *storm) cast(ctx context.Context, sp spell) error {
	s.mu.Lock()
	s.struck[sp.fault]++
	s.mu.Unlock()
	end, err := sp.cast()
	if end == nil {
		return err
	}
	lab.Sleep(ctx, sp.length)
	return errors.Join(err, end())
}

// panicky is the functions' log, through which a panic can be raised in the midst of their real work.
type panicky struct {
	slog.Handler
	*round
}

func (p panicky) WithAttrs(attrs []slog.Attr) slog.Handler {
	return panicky{p.Handler.WithAttrs(attrs), p.round}
}

func (p panicky) Handle(ctx context.Context, record slog.Record) error {
	if slices.Contains([]string{"leaving", "release", "evict", "detached", "replacing"}, record.Message) &&
		p.storm.strikes(Panic) {
		panic("chaos at " + record.Message)
	}
	record.Attrs(func(attr slog.Attr) bool {
		if strings.Contains(attr.Value.String(), "runtime error") {
			p.breach("a bug", "a function has panicked of itself: see its log")
		}
		return true
	})
	return p.Handler.Handle(ctx, record)
}
