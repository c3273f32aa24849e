package store

import (
	"encoding/binary"
	"io"
	"math/big"

	"github.com/tender/tender/internal/records"
)

// tally is charges added up. The sums are whole, so that a correction undoes a
// charge exactly, and 64 bits would hold only 3 GiB for less than an hour.
type tally struct {
	// from and to enclose the charges.
	from, to int64
	// sums are of cpus, mem and gpus, in thousandths times nanoseconds.
	sums [3]big.Int
}

func tallyOf(c *records.Charge, from, to int64) *tally {
	t, span := &tally{from: from, to: to}, big.NewInt(to-from)
	for i, amount := range []int64{c.CPUs, c.Mem, c.GPUs} {
		t.sums[i].Mul(big.NewInt(amount), span)
	}
	return t
}

func (t *tally) add(other *tally) {
	t.from, t.to = min(t.from, other.from), max(t.to, other.to)
	for i := range t.sums {
		t.sums[i].Add(&t.sums[i], &other.sums[i])
	}
}

// cut keeps the part between two times, pro rata, and reports whether there is one.
func (t *tally) cut(from, to int64) bool {
	part, whole := min(to, t.to)-max(from, t.from), t.to-t.from
	if part > 0 && part < whole {
		for i := range t.sums {
			sum := &t.sums[i]
			sum.Quo(sum.Mul(sum, big.NewInt(part)), big.NewInt(whole))
		}
	}
	return part > 0
}

// seconds is never negative, as it could be where a correction outlives or outweighs its charge.
func (t *tally) seconds(resource int) float64 {
	seconds, _ := new(big.Rat).SetFrac(&t.sums[resource], big.NewInt(1000*1e9)).Float64()
	return max(0, seconds)
}

// Marshal writes from and to, and then each sum as its length in bytes, negative
// if the sum is, and its magnitude. All but the magnitudes are varints.
func (t *tally) Marshal() ([]byte, error) {
	data := binary.AppendVarint(binary.AppendVarint(make([]byte, 0, 64), t.from), t.to)
	for i := range t.sums {
		magnitude := t.sums[i].Bytes()
		data = append(binary.AppendVarint(data, int64(t.sums[i].Sign()*len(magnitude))), magnitude...)
	}
	return data, nil
}

func (t *tally) Unmarshal(data []byte) error {
	whole := true
	next := func() int64 {
		number, size := binary.Varint(data)
		whole, data = whole && size > 0, data[max(0, size):]
		return number
	}
	t.from, t.to = next(), next()
	for i := range t.sums {
		signed := next()
		size := uint64(max(signed, -signed))
		if !whole || size > uint64(len(data)) {
			return io.ErrUnexpectedEOF
		}
		if t.sums[i].SetBytes(data[:size]); signed < 0 {
			t.sums[i].Neg(&t.sums[i])
		}
		data = data[size:]
	}
	return nil
}
