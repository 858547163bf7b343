package stack

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// fullWidth is that of CloudWatch's grid.
const fullWidth = 24

const warningsQuery = `filter level in ["WARN", "ERROR"] | ` +
	`fields @timestamp, msg, cluster, instance, node, workload, pod, reason, error | sort @timestamp desc | limit 100`

func addDashboard(scope constructs.Construct, p *Parts, spec Spec, alarms []interfacesawscloudwatch.IAlarmRef) {
	own, functions := meterOf(spec).own, p.functions()
	// The plain template's dashboard cannot name a function that may not exist.
	if spec.webhook.condition != nil {
		functions = functions[:len(functions)-1]
	}
	var waits, failures []awscloudwatch.IMetric
	var logs []*string
	for _, q := range p.queues() {
		waits = append(waits, labelled(q.age(), q.id))
		failures = append(failures, labelled(q.deadLetters(), q.id+" dead letters"))
	}
	for _, function := range append(slices.Clone(functions), p.normalDrain) {
		id := *function.Node().Id()
		failures = append(failures, labelled(function.MetricErrors(everyMinute()), id+" errors"),
			labelled(function.MetricThrottles(everyMinute()), id+" throttles"))
	}
	for _, function := range functions {
		logs = append(logs, function.LogGroup().LogGroupName())
	}
	stack := awscdk.Stack_Of(scope)
	dashboard := awscloudwatch.NewDashboard(scope, jsii.String("Dashboard"), &awscloudwatch.DashboardProps{
		// Dashboards' names are global.
		DashboardName: jsii.String(topology.InstallationOf(spec.Config).Suffixed("lifeboat", "-") + "-" + *stack.Region()),
		Widgets: &[]*[]awscloudwatch.IWidget{
			{
				awscloudwatch.NewAlarmStatusWidget(&awscloudwatch.AlarmStatusWidgetProps{
					Title: jsii.String("Alarms"), Alarms: &alarms, Width: jsii.Number(fullWidth),
				}),
			},
			{
				graph("Drains", own(topology.Notices, "Sum"),
					own(topology.DrainsFinished, "Sum"), own(topology.DeadlinesMissed, "Sum")),
				graph("Seconds per drain", labelled(own(topology.DrainSeconds, "p50"), "median"),
					labelled(own(topology.DrainSeconds, "Maximum"), "longest")),
				graph("Pods", own(topology.PodsSurged, "Sum"), own(topology.PodsEvicted, "Sum"), own(topology.PodsDeleted, "Sum")),
			},
			{
				graph("Sweep", own(topology.Sweeps, "Sum"), own(topology.SweepErrors, "Sum"),
					own(topology.ReplacementsHeldUp, "Maximum"), own(topology.GroupsPaused, "Maximum"),
					own(topology.NotificationErrors, "Sum")),
				graph("Oldest message, in seconds", waits...),
				graph("Failures", failures...),
			},
		},
	})
	if p.webhook != nil {
		row := []awscloudwatch.IWidget{graph("Other drainers' evictions",
			own(topology.EvictionsHeld, "Sum"), own(topology.EvictionsAllowed, "Sum"),
			own(topology.WebhookErrors, "Sum"))}
		if spec.webhook.condition == nil {
			row = append(row,
				graph("Milliseconds to answer", p.webhook.MetricDuration(statistic("p50")),
					p.webhook.MetricDuration(statistic("p99"))),
				graph("Webhook at once", p.webhook.Metric(jsii.String("ConcurrentExecutions"), statistic("Maximum"))))
		}
		dashboard.AddWidgets(row...)
	}
	dashboard.AddWidgets(awscloudwatch.NewLogQueryWidget(&awscloudwatch.LogQueryWidgetProps{
		Title: jsii.String("Warnings"), LogGroupNames: &logs, QueryString: jsii.String(warningsQuery),
		Width: jsii.Number(fullWidth), Height: jsii.Number(10),
	}))
}

func statistic(name string) *awscloudwatch.MetricOptions {
	options := everyMinute()
	options.Statistic, options.Label = &name, &name
	return options
}

func graph(title string, metrics ...awscloudwatch.IMetric) awscloudwatch.IWidget {
	return awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{
		Title: &title, Left: &metrics, Width: jsii.Number(fullWidth / 3),
	})
}

func labelled(metric awscloudwatch.Metric, label string) awscloudwatch.IMetric {
	return metric.With(&awscloudwatch.MetricOptions{Label: &label})
}
