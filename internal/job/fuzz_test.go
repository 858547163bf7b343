package job

import "testing"

// Whatever is read is written so that it reads the same, since each invocation passes its job on.
func stable[J Queued[J]](t *testing.T, decode func(string) (J, error), body string) {
	t.Helper()
	j, err := decode(body)
	if err != nil {
		return
	}
	first, err := j.Merge(j).Encode()
	if err != nil {
		// JSON has no place for such a time zone or year. The message then fails.
		return
	}
	again, err := decode(first)
	if err != nil {
		t.Fatalf("%s: %v", first, err)
	}
	if second, err := again.Merge(again).Encode(); err != nil || second != first {
		t.Fatalf("%s became %s, %v", first, second, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(storedByVersion1)
	f.Add(withClocks)
	f.Add(
		`{"lifeboatLaunch":1,"instance":"i-1","group":"g","sent":"2026-03-01T12:00:00Z","began":"2026-03-01T12:00:00Z",` +
			`"expires":"2026-03-01T13:00:00Z",` +
			`"reservation":{},"hook":{"group":"g","name":"h","timeoutSeconds":60}}`)
	f.Add(`{"lifeboatJob":1,"hook":null,"returns":{"":-1}}`)
	f.Fuzz(func(t *testing.T, body string) {
		stable(t, Decode, body)
		stable(t, DecodeLaunch, body)
	})
}
