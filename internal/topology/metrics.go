package topology

// ClusterDimension files a metric by cluster, if it has one. Each is kept in total too.
const ClusterDimension = "cluster"

// A Metric is a name that later releases keep.
type Metric string

// The metrics. docs/operating.md says what each counts.
const (
	Notices            Metric = "Notices"
	DrainsFinished     Metric = "DrainsFinished"
	DrainSeconds       Metric = "DrainSeconds"
	DeadlinesMissed    Metric = "DeadlinesMissed"
	PodsSurged         Metric = "PodsSurged"
	PodsEvicted        Metric = "PodsEvicted"
	PodsDeleted        Metric = "PodsDeleted"
	EvictionsHeld      Metric = "EvictionsHeld"
	EvictionsAllowed   Metric = "EvictionsAllowed"
	WebhookErrors      Metric = "WebhookErrors"
	Sweeps             Metric = "Sweeps"
	SweepErrors        Metric = "SweepErrors"
	ReplacementsHeldUp Metric = "ReplacementsHeldUp"
	GroupsPaused       Metric = "GroupsPaused"
	NotificationErrors Metric = "NotificationErrors"
)
