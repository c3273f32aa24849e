package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestImportedTasksFindTheirVariables(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startClusterIn(t, dir).startServer()
	for _, c := range []struct{ format, file, job, want string }{
		{"marathon", `{"id": "/shop/web", "cpus": 0.1, "ports": [8080, 0],
			"cmd": "test $PORTS = $PORT_8080,$PORT1 && echo $MARATHON_APP_ID $PORT $MESOS_TASK_ID; exec sleep 1000"}`, "shop_web", `/shop/web \d+ shop_web\S+\n`},
		{"chronos", `{"name": "Once", "disk": 1, "shell": false, "command": "printenv",
			"arguments": ["printenv", "CHRONOS_JOB_NAME", "CHRONOS_JOB_RUN_ATTEMPT", "CHRONOS_JOB_RUN_TIME"]}`, "once", `Once\n0\n\d{13}\n`},
		{"singularity", `[{"id": "one", "requestType": "RUN_ONCE"}, {"requestId": "one", "id": "d", "resources": {"cpus": 0.1}, "command": "printenv",
			"arguments": ["printenv", "INSTANCE_NO", "WHO"], "env": {"WHO": "$x-${TASK_DEPLOY_ID}-${TASK_INSTANCE_NO}"}}]`, "one", `1\n\$x-d-1\n`},
	} {
		check(t, os.WriteFile(filepath.Join(dir, "old.json"), []byte(c.file), 0o600))
		s.apply("%s", s.tender("import", c.format, "old.json"))
		if c.format != "marathon" {
			s.awaitState(c.job, "succeeded")
		}
		start(t, s.cli("logs", "-f", c.job)).await("(" + c.want + ")")
	}
}
