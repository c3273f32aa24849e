package scheduler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEachTaskHasItsOwnTaskEnv(t *testing.T) {
	infos, _, err := launchAll(t, "", `{name: j, args: [p], instances: 2, ports: [{}], fetch: [{uri: /a, output: b/c}],
		task_env: {HOST: 0.0.0.0, PORT0: "80", URL: "${HOST}:${PORT0}/${TENDER_JOB}", NO: "${TENDER_INSTANCE+1}", AT: "${LAUNCH_MS}"}}`)
	if err != nil || len(infos) != 2 {
		t.Fatalf("%d tasks, %v", len(infos), err)
	}
	for i, info := range infos {
		var got []string
		for _, v := range info.Command.Environment.Variables {
			if !strings.HasPrefix(v.Name, "TENDER_") {
				got = append(got, v.Name+"="+v.GetValue())
			}
		}
		want := strings.Fields(fmt.Sprintf("AT=1893456000000 HOST=0.0.0.0 NO=%d PORT0=80 URL=a:%d/j", i+1, info.Discovery.Ports.Ports[0].Number))
		if !slices.Equal(got, want) {
			t.Errorf("task %d has %q, want %q", i, got, want)
		}
	}
	if output := infos[0].Command.URIs[0].GetOutputFile(); output != "b/c" {
		t.Errorf("the file is fetched to %q", output)
	}
}
