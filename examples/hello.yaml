# A service and a batch job that need nothing but Go:
#
#   tender dev -f examples/hello.yaml

# Two web servers, each on a port that its agent offered. If one ends, it is replaced.
# Each compiles itself first, so it takes a moment to answer.
name: hello
instances: 2
resources: {cpus: 0.1, mem: 256MiB}
ports: [{name: http}]
env:
  GREETING: Hello
  GO111MODULE: "off" # the sandbox may lie inside some Go module
command: |
  cat > hello.go <<'EOF'
  package main

  import ("fmt"; "log"; "net/http"; "os")

  func main() {
    http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
      fmt.Printf("%s %q\n", r.Method, r.URL.Path)
      fmt.Fprintln(w, os.ExpandEnv("$GREETING from instance $TENDER_INSTANCE of $TENDER_JOB"))
    })
    addr := "127.0.0.1:" + os.Getenv("PORT_HTTP")
    fmt.Println("serving on http://" + addr)
    log.Fatal(http.ListenAndServe(addr, nil))
  }
  EOF
  go build hello.go && exec ./hello
---
# Three tasks that each do their part and end.
name: squares
kind: batch
instances: 3
command: echo "$TENDER_INSTANCE squared is $((TENDER_INSTANCE * TENDER_INSTANCE))"
