package hold

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"
)

// refusedFor asks as a drainer does, and returns how long that was in vain.
func (w *world) refusedFor(rest time.Duration, ask Review) time.Duration {
	w.t.Helper()
	for began := time.Now(); time.Since(began) < time.Hour; time.Sleep(rest) {
		asked := time.Since(began)
		ctx, cancel := context.WithTimeout(w.t.Context(), ReviewTimeout)
		verdict, doubt := ask(ctx, Eviction{Namespace: "default", Name: "web"})
		if cancel(); doubt == nil {
			w.t.Fatalf("%+v is in no doubt", verdict)
		} else if !verdict.Holds() {
			return asked
		}
	}
	return time.Hour
}

func TestDoubtIsRefusedForUnderTwoMinutesThoughEveryReviewIsCold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.SetDown(true)
		cold := func(ctx context.Context, e Eviction) (Verdict, error) {
			return (&Reviewer{Connect: w.Connect, Count: w.Count, Log: slog.New(slog.DiscardHandler)}).Review(ctx, e)
		}
		for _, ask := range []Review{cold, Undecided(errors.New("no secret"))} {
			var longest time.Duration
			for offset := range 120 {
				time.Sleep(time.Duration(offset) * time.Second)
				longest = max(longest, w.refusedFor(time.Duration(5+offset%6)*time.Second, ask))
			}
			if longest < 100*time.Second || longest >= 2*time.Minute {
				w.t.Errorf("the longest refusal was %v", longest)
			}
		}
	})
}

func TestOutageThatBeginsInMidDrainLetsNothingThroughAtFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Log = slog.New(slog.DiscardHandler)
		w.Deploy("web", []string{"leaving"})
		for range 20 {
			w.SetDown(false)
			_, err := w.evict(0, true)
			w.SetDown(true)
			if got := w.refusedFor(10*time.Second, w.Review); err != nil || got != 110*time.Second {
				w.t.Errorf("it was refused for %v, %v", got, err)
			}
		}
	})
}

func TestShortFailureLetsNothingThroughWheneverItComes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Log, w.SurgeTimeout = slog.New(slog.DiscardHandler), time.Hour
		w.Deploy("web", []string{"leaving"})
		for range 60 {
			w.SetDown(true)
			w.lastRead.Store(0)
			time.AfterFunc(2*time.Second, func() { w.SetDown(false) })
			if verdict, _ := w.evict(0, false); !verdict.Holds() {
				w.t.Errorf("at %v: got %+v", time.Now(), verdict)
			}
			time.Sleep(3 * time.Second)
		}
	})
}
