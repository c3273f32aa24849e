package replica

import "github.com/prometheus/client_golang/prometheus"

// Describe sends nothing, which tells a registry to take whatever Collect sends.
func (*Node) Describe(chan<- *prometheus.Desc) {}

// Collect sends this replica's own figures.
func (n *Node) Collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value uint64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("tender_replica_"+name, help, nil, nil), kind, float64(value))
	}
	gauge := func(name, help string, value uint64) { send(prometheus.GaugeValue, name, help, value) }
	one := map[bool]uint64{true: 1}
	s := n.state()
	gauge("leader", "1 while this replica leads.", one[s.Leads])
	gauge("has_leader", "1 while this replica knows of a leader.", one[n.leader() != ""])
	gauge("term", "Raft's term, which rises with each election.", s.Term)
	gauge("logged_index", "The last entry in this replica's log.", s.Logged)
	gauge("applied_index", "The last entry in this replica's store.", s.Applied)
	gauge("voters", "Members that have a vote.", uint64(len(n.voters())))
	if s.Leads {
		gauge("answering_voters", "Voters that answer the leader, itself among them.", uint64(n.answering.Load()))
	}
	send(prometheus.CounterValue, "leads_total", "Times that this replica has taken the lead.", n.leadsHeld.Load())
}
