package notice

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	hook = `"LifecycleActionToken":"t","AutoScalingGroupName":"g","LifecycleHookName":"h","EC2InstanceId":"i-1",` +
		`"LifecycleTransition":"autoscaling:EC2_INSTANCE_TERMINATING"`
	flatHook = `{"Time":"2026-03-01T12:00:00.000Z",` + hook + `}`
	health   = `"service":"EC2","eventTypeCategory":"scheduledChange","startTime":"Thu, 5 Mar 2026 01:00:00 GMT",` +
		`"affectedEntities":[{"entityValue":"i-1"}]`
)

var sent = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func bridged(source, detailType, detail string) string {
	return fmt.Sprintf(`{"source":%q,"detail-type":%q,"region":"eu-west-1","time":"2026-03-01T12:00:00Z","detail":{%s}}`,
		source, detailType, detail)
}

func spot(detail string) string {
	return bridged("aws.ec2", "EC2 Spot Instance Interruption Warning", detail)
}

func inSNS(body string) string {
	return `{"Type":"Notification","Message":` + strconv.Quote(body) + `}`
}
func inSQS(body string) string { return `{"Records":[{"body":` + strconv.Quote(body) + `}]}` }

func expect(t *testing.T, body string, want ...Notice) {
	t.Helper()
	got, err := Parse([]byte(body))
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Notice{}, "Reason", "Origin", "Event")); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", body, err, diff)
	}
	for _, n := range got {
		if n.Reason == "" {
			t.Errorf("%s: no reason", body)
		}
	}
}

func TestEveryShapeOfAHookIsTheSameNotice(t *testing.T) {
	want := Notice{Kind: Terminate, Instance: "i-1", Time: sent, Action: Action{Group: "g", Hook: "h", Token: "t"}}
	for _, body := range []string{flatHook, bridged("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", hook)} {
		for _, wrapped := range []string{
			body, inSNS(body), inSQS(body), inSQS(inSNS(body)), "[" + body + "]",
			`{"Records":[{"Sns":` + inSNS(body) + `}]}`, `{"Messages":[{"Body":` + strconv.Quote(body) + `}]}`,
			strconv.Quote(body), `[{"body":` + body + `}]`,
			inSQS(bridged("Pipe notices", "Event from aws:sqs", `"body":`+strconv.Quote(inSNS(body)))),
		} {
			expect(t, wrapped, want)
		}
		expect(t, body+"\r\n"+body+"\r\n", want, want)
	}
}

func TestEachEventHasItsKindAndDeadline(t *testing.T) {
	about := func(kind Kind, deadline time.Time) Notice {
		return Notice{Kind: kind, Instance: "i-1", Time: sent, Deadline: deadline}
	}
	state := func(s string) string {
		return bridged("aws.ec2", "EC2 Instance State-change Notification", `"instance-id":"i-1","state":"`+s+`"`)
	}
	expect(t, spot(`"instance-id":"i-1","instance-action":"terminate"`), about(Spot, sent.Add(120*time.Second)))
	expect(t, spot(`"instance-id":"i-1","instance-action":"stop"`), about(Spot, sent.Add(120*time.Second)))
	expect(t, spot(`"instance-id":"i-1","instance-action":"hibernate"`), about(Spot, sent))
	expect(t, bridged("aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning",
		`"instance-id":"i-1","instance-action":"terminate"`), about(Spot, sent.Add(120*time.Second)))
	expect(t, bridged("aws.ec2", "EC2 Instance Rebalance Recommendation", `"instance-id":"i-1"`),
		about(Rebalance, time.Time{}))
	expect(t, state("running"), about(Ignore, time.Time{}))
	for _, s := range []string{"stopping", "stopped", "shutting-down", "terminated"} {
		expect(t, state(s), about(Gone, time.Time{}))
	}
	expect(t, strings.Replace(flatHook, "TERMINATING", "LAUNCHING", 1),
		Notice{Kind: Launch, Instance: "i-1", Time: sent, Action: Action{Group: "g", Hook: "h", Token: "t"}})

	entities := `{"entityValue":"arn:aws:ec2:eu-west-1:1:instance/i-1"},{"entityValue":"i-2",` +
		`"status":"RESOLVED"},{"entityValue":"vol-3"}`
	date := time.Date(2026, time.March, 5, 1, 0, 0, 0, time.UTC)
	expect(t, bridged("aws.health", "AWS Health Event", strings.Replace(health, `{"entityValue":"i-1"}`, entities, 1)),
		about(Maintenance, date), Notice{Kind: MaintenanceClosed, Instance: "i-2", Time: sent, Deadline: date})
	expect(t, bridged("aws.health", "AWS Health Event", health+`,"statusCode":"closed"`), about(MaintenanceClosed, date))
}

func TestMessagesThatTakeNoNodeAwayAreIgnored(t *testing.T) {
	bodies := []string{
		`{"Event":"autoscaling:TEST_NOTIFICATION"}`,
		`{"Event":"autoscaling:EC2_INSTANCE_TERMINATE","EC2InstanceId":"i-1"}`,
		`{"Type":"SubscriptionConfirmation","Message":"You have chosen"}`,
		bridged("someone.else", "EC2 Spot Instance Interruption Warning", `"instance-id":"i-1"`),
		bridged("someone.else", "Mail", `"body":"Hello"`),
	}
	for _, override := range []string{
		`"service":"RDS"`, `"eventTypeCategory":"issue"`,
		`"eventRegion":"us-east-1"`, `"affectedEntities":[]`,
	} {
		bodies = append(bodies, bridged("aws.health", "AWS Health Event", health+","+override))
	}
	for _, body := range bodies {
		expect(t, body, Notice{Kind: Ignore})
	}
}

func TestUnreadableMessageNamesItsCause(t *testing.T) {
	for body, want := range map[string]string{
		"":                          "empty",
		"Message Body":              "not JSON",
		"null":                      "not a JSON object",
		`{"hello":"world"}`:         "not an EventBridge event",
		inSNS("hello"):              "not JSON",
		"{" + hook + "}":            "has no time",
		spot(""):                    "no instance ID",
		spot(`"instance-id":"i-*"`): "no instance ID",
		strings.Replace(flatHook, `"g"`, `""`, 1):                                    "lacks its AutoScalingGroupName",
		strings.Replace(flatHook, "TERMINATING", "X", 1):                             "is unknown",
		strings.Repeat("[", 20) + flatHook + strings.Repeat("]", 20):                 "limit of 10 layers",
		strings.Replace(flatHook, `"g"`, strconv.Quote(strings.Repeat("g", 256)), 1): "limit of 255 characters",
		strings.Repeat(" ", MaxSize+1):                                               "limit of 16 MiB",
	} {
		if got, err := Parse([]byte(body)); len(got) > 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, %v; want %q", body, got, err, want)
		}
	}
}

func TestBadRecordSparesItsNeighbours(t *testing.T) {
	got, err := Parse([]byte("[" + flatHook + ",7," + flatHook + "]"))
	if len(got) != 2 || err == nil || !strings.HasPrefix(err.Error(), "record 2: ") {
		t.Errorf("got %v, %v; want two notices, and an error for record 2", got, err)
	}
}

func TestLaunchSaysWhereItsInstanceComesFromAndGoes(t *testing.T) {
	for route, want := range map[string]Action{
		``: {},
		`,"Origin":"EC2","Destination":"AutoScalingGroup"`:              {},
		`,"Origin":"EC2","Destination":"WarmPool"`:                      {IntoPool: true},
		`,"Origin":"WarmPool","Destination":"AutoScalingGroup"`:         {Returning: true},
		`,"Origin":"AutoScalingGroup","Destination":"AutoScalingGroup"`: {Returning: true},
	} {
		want.Group, want.Hook, want.Token = "g", "h", "t"
		detail := strings.Replace(hook, "TERMINATING", "LAUNCHING", 1) + route
		expect(t, bridged("aws.autoscaling", "EC2 Instance-launch Lifecycle Action", detail),
			Notice{Kind: Launch, Instance: "i-1", Time: sent, Action: want})
	}
}

func TestOnlyAScheduledChangeThatInterruptsAnInstanceReplacesIt(t *testing.T) {
	for code, want := range map[string]Kind{
		"INSTANCE_RETIREMENT_SCHEDULED": Maintenance, "INSTANCE_STOP_SCHEDULED": Maintenance,
		"SYSTEM_REBOOT_MAINTENANCE_SCHEDULED": Maintenance, "INSTANCE_NETWORK_MAINTENANCE_SCHEDULED": Maintenance,
		"PLANNED_LIFECYCLE_EVENT": Ignore, "INSTANCE_REBOOT_MAINTENANCE_COMPLETED": Ignore,
		"INSTANCE_RETIREMENT_CANCELLED": Ignore,
	} {
		got, err := Parse([]byte(bridged("aws.health", "AWS Health Event", health+`,"eventTypeCode":"AWS_EC2_`+code+`"`)))
		if err != nil || got[0].Kind != want {
			t.Errorf("%s: got %v, %v", code, got, err)
		}
	}
}
