package serve

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/logbook"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const (
	// accountInterval is how often a drain that is under way gives its account.
	accountInterval = 10 * time.Second
	// The book is read so often with no new account, in case the other replica has left something to do.
	busyInterval, idleInterval = 10 * time.Second, time.Minute
)

// A clerk has this replica's accounts until they are in the book.
type clerk struct {
	mu       sync.Mutex
	unfiled  logbook.Book
	nextLook time.Time
}

func (c *clerk) note(records ...history.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unfiled.Add(time.Now(), records...)
}

func (c *clerk) take() (records []history.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	records, c.unfiled.Drains = c.unfiled.Drains, nil
	return records
}

// noteSoFar has only the warnings that are worth a message.
func (s *Server) noteSoFar(ctx context.Context, d *drain.Drain) {
	d.LookLast(ctx)
	r := d.Account(terms.OtherDrainer, history.UnderWay, "", time.Now())
	for i, w := range r.Workloads {
		if !slices.ContainsFunc(d.Job.Ledger, func(e history.Entry) bool {
			return e.IsInPeril(time.Now()) && e.Title() == w.Title()
		}) {
			r.Workloads[i].Warning = nil
		}
	}
	if len(r.Workloads) > 0 {
		s.clerk.note(r)
	}
}

func (s *Server) noteEnd(ctx context.Context, d *drain.Drain, last drain.Pass) {
	d.LookLast(ctx)
	outcome, reason := last.EndOfHolds()
	if r := d.Account(terms.OtherDrainer, outcome, reason, time.Now()); len(r.Workloads) > 0 {
		s.Log.Info(history.LogMessage, "node", r.Node, history.LogKey, r)
		s.clerk.note(r)
	}
}

// keepBook does what sweep does for the functions' records.
func (s *Server) keepBook(ctx context.Context) error {
	accounts := s.clerk.take()
	if len(accounts) == 0 && time.Now().Before(s.clerk.nextLook) {
		return nil
	}
	var dipsErr error
	var own snapshot.Connector = func(ctx context.Context, _ string) (*kube.Client, error) { return s.connect(ctx) }
	book, err := logbook.Update(ctx, s.Client, func(book *logbook.Book) {
		book.Add(time.Now(), accounts...)
		open := slices.DeleteFunc(slices.Clone(book.Drains), func(r history.Record) bool {
			return !r.AwaitsMeasurement(time.Now())
		})
		dipsErr = snapshot.MeasureDips(ctx, own, open)
	})
	if s.clerk.nextLook = time.Now().Add(idleInterval); err != nil {
		s.clerk.note(accounts...)
		return err
	}
	if book.IsRecent(time.Now(), 2*messageInterval) {
		s.clerk.nextLook = time.Now().Add(busyInterval)
	}
	return errors.Join(dipsErr, s.tellReceivers(ctx, book))
}
