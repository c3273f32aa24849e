package jobs_test

import (
	"fmt"
	"log"

	"github.com/tender/tender/jobs"
)

func Example() {
	specs, err := jobs.Read("web.yaml", []byte(`
name: web
command: python3 -m http.server $PORT_HTTP
resources: {mem: 1GiB}
ports: [{name: http}]
`))
	if err != nil {
		log.Fatal(err)
	}
	web := specs[0]
	fmt.Println(web.Kind, *web.Instances, web.Resources, web.Ports[0].Variable())

	scaled := web
	scaled.Instances = new(3)
	fmt.Println(jobs.Diff(web, scaled), "tasks stay:", web.Fingerprint() == scaled.Fingerprint())
	// Output:
	// service 1 map[cpus:0.1 mem:1024] PORT_HTTP
	// [{instances 1 3}] tasks stay: true
}

func ExampleRead_invalid() {
	_, err := jobs.Read("web.yaml", []byte(`name: web
comand: ./serve
cpus: 2
resources: {gpus: 0.5}
`))
	fmt.Println(err)
	// Output:
	// web.yaml:2: comand: unknown key; did you mean "command"?
	// web.yaml:3: cpus: the key belongs under resources
	// web.yaml:4: resources.gpus: is 0.5, and Mesos gives out only whole GPUs
}
