// App is a service that forgives nothing: it fails requests while it warms up,
// and SIGTERM ends it at once, in the middle of any request.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	colour, task := os.Getenv("COLOUR"), os.Getenv("TENDER_TASK_ID")
	warm := time.Now().Add(500 * time.Millisecond)
	go serve("PORT_METRICS", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "app_info{task=%q} 1\n", task)
	})
	serve("PORT_HTTP", func(w http.ResponseWriter, _ *http.Request) {
		if colour == "broken" || time.Now().Before(warm) {
			w.WriteHeader(http.StatusInternalServerError)
		}
		time.Sleep(20 * time.Millisecond)
		fmt.Fprint(w, task)
	})
}

func serve(port string, handler http.HandlerFunc) {
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv(port), handler))
}
