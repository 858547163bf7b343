// Package notify sends drains' records to Slack, to a JSON webhook or to an SNS topic.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/secret"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
)

// client follows no redirect, which would turn the POST into a GET and lose the message.
// It keeps no connection, which would not outlive a freeze.
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
}

// Send makes one message of all the records. Its error never holds the receiver's URL.
func Send(ctx context.Context, account aws.Config, to config.Receiver, records []history.Record) error {
	if to.Kind == config.Topic {
		return publish(ctx, account, to.Target, digestOf(records))
	}
	stored, err := secret.Current(ctx, account, to.Target)
	if err != nil {
		return fmt.Errorf("reading its secret: %w", err)
	}
	return Post(ctx, to.Kind, stored, records)
}

// Post is Send for a receiver whose secret has been read.
func Post(ctx context.Context, kind config.ReceiverKind, secret []byte, records []history.Record) error {
	address, err := parseURL(string(secret))
	if err != nil {
		return err
	}
	if kind == config.Slack {
		return post(ctx, address, digestOf(records).forSlack())
	}
	return post(ctx, address, digestOf(records))
}

// parseURL allows for what an editor adds to a file that the secret was made from.
func parseURL(text string) (string, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	parsed, err := url.Parse(text)
	switch {
	case strings.HasPrefix(text, "{"):
		return "", errors.New("its secret holds key/value pairs: store the URL alone, as plain text")
	case err != nil || parsed.Host == "":
		return "", errors.New("its secret holds no URL: store the URL alone, as plain text")
	}
	if host, _ := netip.ParseAddr(parsed.Hostname()); parsed.Scheme != "https" && !host.IsLoopback() {
		return "", errors.New("the URL in its secret does not begin with https://")
	}
	return text, nil
}

func post[M digest | slackMessage](ctx context.Context, address string, message M) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"lifeboat"}}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if code := response.StatusCode; code/100 != 2 {
		return fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
	return nil
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// publish gives people the text, and programs the JSON.
// https://docs.aws.amazon.com/sns/latest/api/API_Publish.html
func publish(ctx context.Context, account aws.Config, topic string, d digest) error {
	where, arnErr := arn.Parse(topic)
	whole, wholeErr := json.Marshal(d)
	byProtocol, err := json.Marshal(struct {
		Default string `json:"default"`
		Email   string `json:"email"`
		SMS     string `json:"sms"`
	}{string(whole), d.Text, d.subject})
	if err := errors.Join(arnErr, wholeErr, err); err != nil {
		return err
	}
	account.Region = where.Region
	_, err = sns.NewFromConfig(account).Publish(ctx, &sns.PublishInput{
		TopicArn: &topic, Subject: &d.subject, MessageStructure: new("json"), Message: new(string(byProtocol)),
	})
	return err
}
