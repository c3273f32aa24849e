// Inside is all that the test image holds. It carries out its arguments in turn.
package main

import (
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func main() {
	steps := os.Args[1:]
	if len(steps) == 2 && steps[0] == "-c" { // It is also the image's /bin/sh.
		steps = strings.Fields(steps[1])
	}
	var held []byte
	for _, step := range steps {
		verb, object, _ := strings.Cut(step, ":")
		number, _ := strconv.Atoi(object)
		switch verb {
		case "say":
			fmt.Println(object)
		case "env":
			fmt.Printf("%q\n", os.Getenv(object))
		case "id":
			dir, err := os.Getwd()
			check(err)
			fmt.Println(os.Getuid(), dir)
		case "write":
			check(os.WriteFile(object, []byte("written\n"), 0o644))
		case "read":
			data, err := os.ReadFile(object)
			check(err)
			fmt.Print(string(data))
		case "hold":
			held = make([]byte, number<<20)
			for i := range held {
				held[i] = 1
			}
		case "spin":
			for usage := (syscall.Rusage{}); usage.Utime.Nano()+usage.Stime.Nano() < int64(number)*1e6; {
				check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			}
		case "trap":
			signals := make(chan os.Signal, 1)
			signal.Notify(signals, syscall.SIGTERM)
			go func() {
				for s := range signals {
					fmt.Println(s)
				}
			}()
		case "serve":
			address := os.ExpandEnv(object)
			if !strings.Contains(address, ":") {
				address = ":" + address
			}
			check(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "holding ", len(held)>>20) })))
		case "wait":
			time.Sleep(10 * time.Minute)
		case "exit":
			os.Exit(number)
		default:
			check(fmt.Errorf("no step %q", step))
		}
	}
}
