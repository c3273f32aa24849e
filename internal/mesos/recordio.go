package mesos

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// maxMessage is the size limit, in bytes, of one event and of the list of agents.
const maxMessage = 512 << 20

// recordReader splits a RecordIO stream: each record is its length in decimal,
// a line feed, and that many bytes.
type recordReader struct {
	in *bufio.Reader
}

func newRecordReader(r io.Reader) recordReader {
	return recordReader{bufio.NewReaderSize(r, 64<<10)}
}

// next returns a record, which is valid until the next call. The error is
// io.EOF only between records. After any error the stream is of no more use.
func (r recordReader) next() ([]byte, error) {
	size, err := r.length()
	if err != nil {
		return nil, err
	}
	if size <= r.in.Size() {
		record, err := r.in.Peek(size)
		if err != nil {
			return nil, cutShort(err)
		}
		_, err = r.in.Discard(size)
		return record, err
	}
	// The buffer grows with what arrives, so a false length costs no memory.
	var record bytes.Buffer
	if _, err := io.CopyN(&record, r.in, int64(size)); err != nil {
		return nil, cutShort(err)
	}
	return record.Bytes(), nil
}

func (r recordReader) length() (int, error) {
	for {
		line, err := r.in.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			return 0, notRecordIO(line)
		case err != nil && len(line) > 0:
			return 0, cutShort(err)
		case err != nil:
			return 0, err
		case len(line) == 1:
			continue // Mesos's description of the format has readers skip empty lines.
		}
		size, err := strconv.ParseUint(string(line[:len(line)-1]), 10, 64)
		if err != nil {
			return 0, notRecordIO(line)
		}
		if size > maxMessage {
			return 0, fmt.Errorf("an event of %d bytes is over the limit of %d MiB", size, maxMessage>>20)
		}
		return int(size), nil
	}
}

func notRecordIO(line []byte) error {
	return fmt.Errorf("the stream is not RecordIO: found %.40q in place of a length", line)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
