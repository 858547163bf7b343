package notice

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// healthTime also reads the one-digit days that time.RFC1123 rejects.
const healthTime = "Mon, 2 Jan 2006 15:04:05 MST"

// AWS publishes no closed list of codes, so these go by the words in codes such as
// AWS_EC2_INSTANCE_STOP_SCHEDULED. Other scheduled changes, such as an end of support, leave the instance running.
// https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/monitoring-instances-status-check_sched.html
var (
	interrupts = regexp.MustCompile(`^$|_(RETIREMENT|STOP|TERMINATION|REBOOT|MAINTENANCE)(_|$)`)
	isOver     = regexp.MustCompile(`_(COMPLETE|CANCEL)`)
)

type healthDetail struct {
	ARN       string `json:"eventArn"`
	Service   string `json:"service"`
	Code      string `json:"eventTypeCode"`
	Category  string `json:"eventTypeCategory"`
	Status    string `json:"statusCode"`
	Region    string `json:"eventRegion"`
	StartTime string `json:"startTime"`
	Entities  bounded[struct {
		Value  string `json:"entityValue"`
		Status string `json:"status"`
	}] `json:"affectedEntities"`
}

func healthNotices(e event, d healthDetail) ([]Notice, error) {
	switch {
	case d.Service != "EC2":
		return ignored(fmt.Sprintf("a Health event of %.40q, not of EC2", d.Service)), nil
	case d.Category != "scheduledChange":
		return ignored(fmt.Sprintf("a Health event of category %.40q, not a scheduled change", d.Category)), nil
	case !interrupts.MatchString(d.Code) || isOver.MatchString(d.Code):
		return ignored(fmt.Sprintf("the Health event %.100q interrupts no instance", d.Code)), nil
	case d.Region != "" && d.Region != e.Region:
		return ignored(fmt.Sprintf("a copy of a Health event from region %.40q", d.Region)), nil
	}
	start, err := time.Parse(healthTime, d.StartTime)
	if err != nil && d.Status != "closed" {
		return nil, fmt.Errorf("a Health event's startTime is %.40q, and not like %q", d.StartTime, healthTime)
	}
	var notices []Notice
	for _, entity := range d.Entities {
		// An entity is an ID or an ARN, and not always an instance's.
		id := entity.Value[strings.LastIndex(entity.Value, "/")+1:]
		n := Notice{
			Kind: Maintenance, Instance: id, Time: e.Time, Deadline: start.UTC(), Event: cmp.Or(d.ARN, d.Code+d.StartTime),
			Reason: fmt.Sprintf("AWS has scheduled %.100q", d.Code),
		}
		if d.Status == "closed" || entity.Status == "RESOLVED" {
			n.Kind, n.Reason = MaintenanceClosed, fmt.Sprintf("AWS has closed %.100q", d.Code)
		}
		if instanceID.MatchString(id) {
			notices = append(notices, n)
		}
	}
	if notices == nil {
		return ignored("a Health event that affects no instance"), nil
	}
	return notices, nil
}
