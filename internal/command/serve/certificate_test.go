package serve

import (
	"crypto/x509"
	"testing"
	"time"
)

// A replica or an API server may be a minute behind. Neither must meet a certificate or token that it does not know.
func TestCertificateIsRenewedWithNoGap(t *testing.T) {
	var data map[string][]byte
	var before keyPairs
	renewals, now := 0, time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	for end := now.AddDate(1, 0, 0); now.Before(end); {
		pairs := keyPairsOf(data, now)
		if pairs.needRenewal(now) {
			var err error
			if data, err = pairs.renewed(now); err != nil {
				t.Fatal(err)
			}
			pairs, renewals = keyPairsOf(data, now), renewals+1
		}
		if shown := pairs.inUse(now); before != nil {
			trusted := x509.NewCertPool()
			trusted.AppendCertsFromPEM(before.bundle())
			_, err := shown.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: trusted, CurrentTime: now})
			if err != nil || !before.accept(shown.token()) || !pairs.accept(before.inUse(now).token()) {
				t.Fatalf("at %v: %v, or a token is refused", now, err)
			}
		}
		before, now = pairs, now.Add(24*time.Hour)
	}
	if renewals != 6 || before.accept("") {
		t.Errorf("there were %d renewals in a year, or no token is needed", renewals)
	}
}
