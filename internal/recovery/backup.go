package recovery

import (
	"compress/gzip"
	"encoding/binary"
	"io"
)

// IsBackup reports whether a file starts as a backup does. It may be damaged further on.
func IsBackup(file io.Reader) bool {
	const boltMagic = 0xED0CDAED
	var start struct {
		_     [16]byte // the header of bbolt's first page
		Magic uint32
	}
	zip, err := gzip.NewReader(file)
	return err == nil && binary.Read(zip, binary.NativeEndian, &start) == nil && start.Magic == boltMagic
}
