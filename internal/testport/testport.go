// Package testport lends tests ports for programs that must be told theirs, or must find it again after a restart.
package testport

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// InBlock is the number of ports in a block.
const InBlock = 10

// The blocks lie below both Mesos's usual range and the ports that the system hands out.
const lowest, blocks = 24000, 700

// Block returns the first of InBlock free TCP ports on loopback. Until t ends no other test gets them, in any process.
func Block(t testing.TB) int {
	t.Helper()
	for _, block := range rand.Perm(blocks) {
		first := lowest + block*InBlock
		// The UDP port of the same number is the lock.
		lock, err := net.ListenPacket("udp", address(first))
		if err != nil {
			continue
		}
		t.Cleanup(func() { lock.Close() })
		if free(first) {
			return first
		}
	}
	t.Fatal("no block of ports is free")
	return 0
}

// Address returns a loopback address with a port of its own block.
func Address(t testing.TB) string {
	t.Helper()
	return address(Block(t))
}

func address(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func free(first int) bool {
	for port := first; port < first+InBlock; port++ {
		if listener, err := net.Listen("tcp", address(port)); err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}
