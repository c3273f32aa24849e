//go:build ci

package main

import "testing"

const (
	slsSamples    = "../../../shared/samples/sls/"
	alibabaTraces = "../../../shared/traces/"
)

func TestSimHadoopSamples(t *testing.T) {
	for _, c := range []struct {
		args          []string
		agents, tasks int
		queue         string
	}{
		{[]string{slsSamples + "inputsls.json"}, 3, 5, "root.sls_queue_2"},
		{[]string{slsSamples + "inputsls.json", "--agents", slsSamples + "nodes.json"}, 20, 5, "root.sls_queue_2"},
		{[]string{slsSamples + "sls_dag.json", "--agents", slsSamples + "nodes-with-resources.json"}, 4, 5, "root.sls_queue_2"},
		{[]string{slsSamples + "2jobs2min-rumen-jh.json"}, 4, 192, "root.sls_queue_1"},
	} {
		if r := simJSON(t, c.args...); r.Agents != c.agents || r.Placed != c.tasks || r.Ended != c.tasks || r.Queues[len(r.Queues)-1].Name != c.queue {
			t.Errorf("%v: %d agents, %d tasks placed, %d ended, queues %v", c.args, r.Agents, r.Placed, r.Ended, r.Queues)
		}
	}
}

func TestSimAlibabaTraces(t *testing.T) {
	for _, c := range []struct {
		pods, nodes string
		agents      int
	}{
		{"openb_pod_list_default.csv", "openb_node_list_gpu_node.csv", 1213},
		{"openb_pod_list_gpuspec33.csv", "openb_node_list_all_node.csv", 1523},
	} {
		r := simJSON(t, alibabaTraces+c.pods, "--agents", alibabaTraces+c.nodes, "--at-once", "--random-order")
		gpus := r.Resources[len(r.Resources)-1]
		if r.Agents != c.agents || r.Placed+r.Pending != 8152 || gpus.Capacity != 6212 || gpus.Allocated == 0 || len(r.Waiting) == 0 {
			t.Errorf("%s: %d agents, %d placed, %d pending, %+v", c.pods, r.Agents, r.Placed, r.Pending, gpus)
		}
	}
}
