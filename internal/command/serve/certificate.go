package serve

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
	"github.com/lifeboat-k8s/lifeboat/internal/selfsigned"
)

const (
	// host is the name that the API server expects.
	host = manifest.ServeName + "." + manifest.Namespace + ".svc"

	// A certificate is renewed with a third of its life left, which outlasts any outage of serve.
	lifetime    = 90 * 24 * time.Hour
	renewBefore = lifetime / 3
	// introduction is how long a new certificate waits, until every replica and API server knows of it.
	introduction = 5 * time.Minute

	current, previous = "current", "previous"
)

// A keyPair is a certificate that signs for itself. Its key also makes the token in the webhook's path.
type keyPair struct {
	tls.Certificate
	certPEM, keyPEM []byte
}

func (k keyPair) token() string { return hold.Token(k.keyPEM, host) }

// keyPairs are those that are valid, the newest first. They are stored in a Secret as current.crt, current.key,
// previous.crt and previous.key.
type keyPairs []keyPair

func keyPairsOf(data map[string][]byte, now time.Time) (pairs keyPairs) {
	for _, name := range []string{current, previous} {
		certPEM, keyPEM := data[name+".crt"], data[name+".key"]
		if parsed, err := tls.X509KeyPair(certPEM, keyPEM); err == nil && now.Before(parsed.Leaf.NotAfter) {
			pairs = append(pairs, keyPair{parsed, certPEM, keyPEM})
		}
	}
	return pairs
}

func (pairs keyPairs) needRenewal(now time.Time) bool {
	return len(pairs) == 0 || pairs[0].Leaf.NotAfter.Sub(now) < renewBefore
}

// renewed is the Secret's next content.
func (pairs keyPairs) renewed(now time.Time) (map[string][]byte, error) {
	certPEM, keyPEM, err := selfsigned.New(host, now, lifetime)
	data := map[string][]byte{current + ".crt": certPEM, current + ".key": keyPEM}
	if len(pairs) > 0 {
		data[previous+".crt"], data[previous+".key"] = pairs[0].certPEM, pairs[0].keyPEM
	}
	return data, err
}

// inUse is the one to show, and whose token the API server is to send.
func (pairs keyPairs) inUse(now time.Time) keyPair {
	if len(pairs) > 1 && now.Sub(pairs[0].Leaf.NotBefore) < selfsigned.Backdating+introduction {
		return pairs[1]
	}
	return pairs[0]
}

func (pairs keyPairs) bundle() (certificates []byte) {
	for _, pair := range pairs {
		certificates = append(certificates, pair.certPEM...)
	}
	return certificates
}

func (pairs keyPairs) accept(token string) bool {
	return slices.ContainsFunc(pairs, func(pair keyPair) bool { return hold.IsToken(token, pair.keyPEM, host) })
}
