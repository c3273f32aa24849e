// Command decode reads scheduler calls, one in hex on each line, with the types
// of mesos-go, and prints them as JSON. It fails on a call that lacks a required
// field, or that has a field which those types do not know.
package main

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

func main() {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		text, err := decode(lines.Text())
		if err != nil {
			log.Fatalf("%s: %v", lines.Text(), err)
		}
		fmt.Printf("%s\n", text)
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}

func decode(line string) ([]byte, error) {
	wire, err := hex.DecodeString(line)
	if err != nil {
		return nil, err
	}
	var call scheduler.Call
	if err := call.Unmarshal(wire); err != nil {
		return nil, err
	}
	// Unmarshal skips unknown fields, so they show as bytes that do not come back.
	again, err := call.Marshal()
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(again, wire) {
		return nil, fmt.Errorf("comes back as %x", again)
	}
	return json.Marshal(&call)
}
