package replica

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallLastsAsLongAsItsBytesFlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, eachSecond = 16 << 20, 1 << 20
		near, far := net.Pipe()
		defer near.Close()
		go func() {
			for range size / eachSecond {
				time.Sleep(time.Second)
				_, _ = io.CopyN(io.Discard, far, eachSecond) // fails only once the test has
			}
		}()
		conn := &steadyConn{Conn: near}
		check(t, conn.SetDeadline(time.Now().Add(callTimeout)))
		if n, err := conn.Write(make([]byte, size)); n != size || err != nil {
			t.Errorf("%d bytes were sent: %v", n, err)
		}
		stalled := time.Now()
		if _, err := conn.Write(make([]byte, size)); !timedOut(err) || time.Since(stalled) != callTimeout {
			t.Errorf("with nobody reading, after %v: %v", time.Since(stalled), err)
		}
	})
}
