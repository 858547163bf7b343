package hold

import (
	"path"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

func TestPathIsBelievedOnlyAsItWasSigned(t *testing.T) {
	secret, address := []byte("secret"), kube.Address{Endpoint: "https://a.example.com", Authority: []byte("a")}
	// These are the stored formats.
	for stored, hasAddress := range map[Path]bool{
		"prod/31f3205b8352712fbdc935ff26c67b543d7af4320c7c95071f4f6b5e9bff8309": false,
		"prod/eyJlbmRwb2ludCI6Imh0dHBzOi8vYS5leGFtcGxlLmNvbSIsImF1dGhvcml0eSI6IllRPT0ifQ/" +
			"b4202444984e5a01a005225e6533751f2a8e4d96a2a6d0c2cb2b179fb6226f4d": true,
	} {
		got, isGiven := stored.Address()
		if !stored.IsSignedWith(secret) || stored.IsSignedWith([]byte("other")) || stored.Cluster() != "prod" ||
			isGiven != hasAddress || isGiven && (got.Endpoint != address.Endpoint || NewPath(secret, "prod", &got) != stored) {
			t.Errorf("%s: got %+v", stored, got)
		}
	}
	theirs := NewPath([]byte("other"), "prod", &kube.Address{Endpoint: "https://b.example.com"})
	for _, known := range []Path{NewPath(secret, "prod", nil), NewPath(secret, "prod", &address)} {
		if forged := Path(path.Dir(string(theirs)) + "/" + path.Base(string(known))); forged.IsSignedWith(secret) {
			t.Errorf("%s is believed", forged)
		}
	}
}
