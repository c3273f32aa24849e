package mesos

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

// pulse gives a byte after each wait.
type pulse struct{ wait time.Duration }

func (p *pulse) Read([]byte) (int, error) {
	time.Sleep(p.wait)
	return 1, nil
}

func watched(stream io.Reader) (read func(), w *watchdog, ended chan error) {
	ended = make(chan error, 10)
	w = newWatchdog(stream, func(cause error) { ended <- cause })
	w.setPatience(time.Minute)
	return func() { _, _ = w.Read(make([]byte, 1)) }, w, ended
}

func TestWatchdogCountsOnlyTheMastersSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := &pulse{59 * time.Second}
		read, _, ended := watched(stream)
		for range 3 {
			read()
			time.Sleep(time.Hour) // the consumer is busy
		}
		equal(t, "ends", len(ended), 0)
		stream.wait = 61 * time.Second
		read()
		wantError(t, take(t, ended), "no heartbeat for 1m")
	})
}

func TestWatchdogEndsADoomedStreamThatKeepsTalking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read, w, ended := watched(&pulse{400 * time.Millisecond})
		doom := errors.New("doom")
		w.endAfter(time.Second, doom)
		w.endAfter(time.Hour, errors.New("a later one"))
		read()
		time.Sleep(time.Hour)
		read()
		equal(t, "ends", len(ended), 0)
		read()
		equal(t, "cause", take(t, ended), doom)
	})
}
