package plan

import "testing"

func FuzzReleaseAnnotation(f *testing.F) {
	for _, seed := range []string{
		`{"version":1,"hash":"abc","floor":1,"at":"2026-03-01T12:00:00Z"}`,
		`{"version":2,"hash":"abc","floor":1,"at":"2026-03-01T12:00:00Z"}`,
		`{"version":1,"hash":"a,b)","floor":1,"at":"2026-03-01T12:00:00Z"}`,
		`{"version":1,"hash":"abc","floor":0,"at":"2026-03-01T12:00:00Z"}`,
		`{"version":1,"hash":"other","floor":1,"at":"1970-01-01T00:00:00Z"}`,
		`{"version":1,"hash":"abc","floor":1,"at":"1970-01-01T00:00:00Z"}`, "null", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		w := newWorld(t, 1, "leaving").byHand()
		w.release("a")
		w.pod("a").Annotations[ReleasedAnnotation] = text
		if next := w.stepOf("a"); next.Verb == Evict || next.Verb == Delete || next.Verb == FallBack {
			t.Fatalf("with no replacement Ready, the step is %+v", next)
		}
	})
}
