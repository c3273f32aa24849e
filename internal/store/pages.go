package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// bbolt's file format 2. It trusts every number in a page, so one wrong bit can
// send it round in a circle until memory ends, or make it write over records.
// Neither can be recovered from, so the pages are looked over before it reads them.
const (
	pageHeader  = 16 // ID, kind, count, further pages
	elementSize = 16
	bucketSize  = 16 // root page, sequence; the page follows if there is no root

	branchPage, leafPage, freePage = 0x01, 0x02, 0x10

	// Places in each of the first two pages.
	rootAt, freeAt, commitAt, checksumAt = 32, 48, 64, 72
)

var native = binary.NativeEndian

// pages walks a file. What lies outside its bytes panics, which guard reports.
type pages struct {
	data []byte
	size uint64
	seen []bool
	// liveOnly leaves out all that Load does not read.
	liveOnly bool
}

// checkPages makes sure that each page is in one place of one tree, or else free.
func checkPages(tx *bolt.Tx, liveOnly bool) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := unix.Mmap(int(file.Fd()), 0, int(tx.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	defer unix.Munmap(data) //nolint:errcheck // fails only for what was not mapped
	size := uint64(tx.DB().Info().PageSize)
	p := pages{data: data, size: size, seen: make([]bool, uint64(len(data))/size), liveOnly: liveOnly}
	if err := p.walk(uint64(tx.ID())); err != nil {
		return fmt.Errorf("%w (%w)", errDamaged, err)
	}
	return nil
}

func (p *pages) walk(commit uint64) error {
	var head []byte
	for id := range uint64(2) {
		page, sum := p.data[id*p.size:], fnv.New64a()
		sum.Write(page[pageHeader:checksumAt])
		switch p.seen[id] = true; {
		case sum.Sum64() == native.Uint64(page[checksumAt:]):
			if native.Uint64(page[commitAt:]) == commit {
				head = page
			}
		case !p.liveOnly:
			// bbolt would go by the other without a word.
			return fmt.Errorf("page %d fails its checksum, so the last commit may be lost", id)
		}
	}
	if err := p.tree(native.Uint64(head[rootAt:]), new(keyOrder)); err != nil || p.liveOnly {
		return err
	}
	if err := p.free(native.Uint64(head[freeAt:])); err != nil {
		return err
	}
	if id := slices.Index(p.seen, false); id >= 0 {
		return fmt.Errorf("page %d is neither in use nor free", id)
	}
	return nil
}

func (p *pages) claim(id uint64) error {
	if id >= uint64(len(p.seen)) || p.seen[id] {
		return fmt.Errorf("page %d is beyond the end, or has two uses", id)
	}
	p.seen[id] = true
	return nil
}

// take claims a page with those that it runs on into.
func (p *pages) take(id uint64) ([]byte, error) {
	if err := p.claim(id); err != nil {
		return nil, err
	}
	page := p.data[id*p.size:]
	if native.Uint64(page) != id {
		return nil, fmt.Errorf("page %d is not the one that was written there", id)
	}
	length := 1 + uint64(native.Uint32(page[12:]))
	for more := id + 1; more < id+length; more++ {
		if err := p.claim(more); err != nil {
			return nil, err
		}
	}
	return page[: length*p.size : length*p.size], nil
}

func kindAndCount(page []byte) (uint16, uint64) {
	return native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
}

func (p *pages) free(id uint64) error {
	page, err := p.take(id)
	if err != nil {
		return err
	}
	kind, count := kindAndCount(page)
	if kind != freePage {
		return fmt.Errorf("page %d is not the list of free pages", id)
	}
	list := page[pageHeader:]
	if count == 0xffff {
		count, list = native.Uint64(list), list[8:]
	}
	for i := range count {
		if err := p.claim(native.Uint64(list[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

// keyOrder follows the keys of one tree. That of a branch may come again below it.
type keyOrder struct {
	last     []byte
	inBranch bool
}

func (o *keyOrder) rises(key []byte, inBranch bool) bool {
	order := bytes.Compare(key, o.last)
	rises := order > 0 || order == 0 && o.inBranch
	o.last, o.inBranch = key, inBranch
	return rises
}

func (p *pages) tree(id uint64, order *keyOrder) error {
	page, err := p.take(id)
	if err != nil {
		return err
	}
	if kind, count := kindAndCount(page); kind == branchPage && count > 0 {
		return p.branch(id, page, order)
	}
	_, err = p.leaf(id, page, order)
	return err
}

func garbled(id uint64) error { return fmt.Errorf("page %d is garbled", id) }

// In both kinds of page, what the elements point to follows them without a gap.
func (p *pages) branch(id uint64, page []byte, order *keyOrder) error {
	_, count := kindAndCount(page)
	end := pageHeader + count*elementSize
	for i := range count {
		at := pageHeader + i*elementSize
		start := end
		end += uint64(native.Uint32(page[at+4:]))
		if at+uint64(native.Uint32(page[at:])) != start || end > uint64(len(page)) || !order.rises(page[start:end], true) {
			return garbled(id)
		}
		if err := p.tree(native.Uint64(page[at+8:]), order); err != nil {
			return err
		}
	}
	return nil
}

func (p *pages) leaf(id uint64, page []byte, order *keyOrder) (end uint64, err error) {
	kind, count := kindAndCount(page)
	if end = pageHeader + count*elementSize; kind != leafPage {
		return 0, garbled(id)
	}
	for i := range count {
		at := pageHeader + i*elementSize
		start, value := end, end+uint64(native.Uint32(page[at+8:]))
		end = value + uint64(native.Uint32(page[at+12:]))
		if at+uint64(native.Uint32(page[at+4:])) != start || end > uint64(len(page)) || !order.rises(page[start:value], false) {
			return 0, garbled(id)
		}
		isBucket := native.Uint32(page[at:])&1 != 0
		if isBucket && (!p.liveOnly || slices.Contains(loadedBuckets, bucket(page[start:value]))) {
			if err := p.bucket(id, page[value:end:end]); err != nil {
				return 0, err
			}
		}
	}
	return end, nil
}

func (p *pages) bucket(id uint64, value []byte) error {
	if root := native.Uint64(value); root != 0 {
		return p.tree(root, new(keyOrder))
	}
	end, err := p.leaf(id, value[bucketSize:], new(keyOrder))
	if err == nil && bucketSize+end != uint64(len(value)) {
		return garbled(id)
	}
	return err
}
