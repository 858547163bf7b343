package cloud

import (
	"encoding/json"
	"net/http"
)

// PutSecret stores a text in Secrets Manager.
func (c *Cloud) PutSecret(name, text string) {
	c.mu.Lock()
	defer c.unlock()
	c.secrets[name] = text
}

func (c *Cloud) serveSecret(w http.ResponseWriter, r *http.Request) {
	var request struct{ SecretID string }
	err := json.NewDecoder(r.Body).Decode(&request)
	c.mu.Lock()
	defer c.unlock()
	c.note(Access{
		Caller: callerOf(r), Action: "secretsmanager:GetSecretValue",
		Resource: ARN("secretsmanager", "secret:"+request.SecretID+"-a1B2c3"),
	})
	if text, found := c.secrets[request.SecretID]; err != nil || !found || c.failing["GetSecretValue"] {
		writeJSON(w, nil, refuse("ResourceNotFoundException", "Secrets Manager can't find the specified secret."))
	} else {
		writeJSON(w, map[string]string{"Name": request.SecretID, "SecretString": text}, nil)
	}
}
