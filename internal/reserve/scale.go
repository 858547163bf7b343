package reserve

// A Scale says how much of one resource to reserve. It can only grow with the node.
type Scale[T ~int64] struct {
	Base, PerPod T
	// Tiers are in rising order.
	Tiers []Tier[T]
}

// A Tier reserves a share of what lies between the previous tier's end and its own.
type Tier[T ~int64] struct {
	// UpTo is zero for all the rest.
	UpTo  T
	Share Share
}

// of rounds down only once, so that a sum that is whole stays so.
func (s Scale[T]) of(total T, pods int) T {
	var from, parts T
	for _, tier := range s.Tiers {
		to := total
		if tier.UpTo != 0 {
			to = min(total, tier.UpTo)
		}
		parts += (to - from) * T(tier.Share)
		from = to
	}
	// More than the whole machine is refused anyway, and this keeps the product from overflowing.
	perPod := min(s.PerPod, total/T(max(pods, 1))+1)
	return s.Base + perPod*T(pods) + parts/T(whole)
}
