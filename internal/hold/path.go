package hold

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"path"
	"strings"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// Token is the part of a URL that proves the caller. That of one subject says nothing of another's, or of the secret.
func Token(secret []byte, subject string) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(subject))
	return hex.EncodeToString(mac.Sum(nil))
}

// IsToken takes as long for any wrong token. An empty secret has none.
func IsToken(token string, secret []byte, subject string) bool {
	return len(secret) > 0 && hmac.Equal([]byte(token), []byte(Token(secret, subject)))
}

// A Path is the function's: CLUSTER/ADDRESS/TOKEN, or CLUSTER/TOKEN. It is a stored format.
// Its token covers the address, since the function signs in to whatever is there.
type Path string

// NewPath takes a nil address for a cluster that the function has to look up.
func NewPath(secret []byte, cluster string, address *kube.Address) Path {
	subject := cluster
	if address != nil {
		// An address always encodes.
		text, _ := json.Marshal(address)
		subject += "/" + base64.RawURLEncoding.EncodeToString(text)
	}
	return Path(subject + "/" + Token(secret, subject))
}

// Cluster is the one that the caller claims to be.
func (p Path) Cluster() string {
	name, _, _ := strings.Cut(string(p), "/")
	return name
}

// IsSignedWith is whether the rest of the path can be believed.
func (p Path) IsSignedWith(secret []byte) bool {
	subject, token := path.Split(string(p))
	return IsToken(token, secret, strings.TrimSuffix(subject, "/"))
}

// Address is the cluster's, if the path has it.
func (p Path) Address() (address kube.Address, isGiven bool) {
	if parts := strings.Split(string(p), "/"); len(parts) == 3 {
		text, err := base64.RawURLEncoding.DecodeString(parts[1])
		isGiven = err == nil && json.Unmarshal(text, &address) == nil
	}
	return address, isGiven
}
