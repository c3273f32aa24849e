//go:build ci

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each script loads the completion as the manual says, and prints what Tab makes of "tender status we".
var tabScripts = map[string]string{
	"bash": `source /usr/share/bash-completion/bash_completion
eval "$(tender completion bash)"
COMP_WORDS=(tender status we) COMP_CWORD=2 COMP_LINE='tender status we' COMP_POINT=16
__start_tender 2>/dev/null
echo "${COMPREPLY[@]}"`,
	"fish": `tender completion fish | source
complete --do-complete 'tender status we'`,
	// zsh completes only at a terminal.
	"zsh": `zmodload zsh/zpty
zpty z zsh -f
zpty -w z 'autoload compinit; compinit -uD; source <(tender completion zsh); bindkey -e'
zpty -w z $'tender status we\t\C-aecho got: \C-e en""d'
zpty -r z line '*got: tender status * end*'
echo $line`,
}

func TestTabCompletesAJobInEachShell(t *testing.T) {
	t.Parallel()
	dev := startDev(t, t.TempDir())
	dev.apply(`{name: weekly, on_demand: true, command: "true"}`)
	for shell, script := range tabScripts {
		eventually(t, func() error { // a busy machine may miss completion's one second
			cmd := program(t.TempDir(), shell, "-c", script)
			cmd.Env = append(cmd.Env, "HOME="+cmd.Dir, "TENDER_ADDR="+dev.addr, "PATH="+filepath.Dir(built(t, "tender"))+":"+os.Getenv("PATH"))
			p := start(t, cmd)
			if p.wait(); !strings.Contains(p.output(), "weekly") {
				return fmt.Errorf("%s completes to %q", shell, p.output())
			}
			return nil
		})
	}
}
