package cloud

import (
	"encoding/json"
	"net/http"
	"strings"
)

type secretVersion struct{ id, stage string }

// PutSecret stores a text in Secrets Manager. The one that was current becomes the previous version.
func (c *Cloud) PutSecret(id, text string) {
	c.mu.Lock()
	defer c.unlock()
	if before, found := c.secrets[secretVersion{id, "AWSCURRENT"}]; found {
		c.secrets[secretVersion{id, "AWSPREVIOUS"}] = before
	}
	c.secrets[secretVersion{id, "AWSCURRENT"}] = text
}

func (c *Cloud) serveSecret(w http.ResponseWriter, r *http.Request) {
	request := struct{ SecretID, VersionStage string }{VersionStage: "AWSCURRENT"}
	err := json.NewDecoder(r.Body).Decode(&request)
	c.mu.Lock()
	defer c.unlock()
	arn := request.SecretID
	if !strings.HasPrefix(arn, "arn:") {
		arn = ARN("secretsmanager", "secret:"+request.SecretID+"-a1B2c3")
	}
	c.note(Access{Caller: callerOf(r), Action: "secretsmanager:GetSecretValue", Resource: arn})
	text, found := c.secrets[secretVersion{request.SecretID, request.VersionStage}]
	if err != nil || !found || c.failing["GetSecretValue"] {
		writeJSON(w, nil, refuse("ResourceNotFoundException", "Secrets Manager can't find the specified secret."))
	} else {
		writeJSON(w, map[string]string{"Name": request.SecretID, "SecretString": text}, nil)
	}
}
