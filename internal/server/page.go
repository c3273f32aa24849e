package server

import (
	"cmp"
	"strconv"
	"time"
)

const (
	defaultPage = 1000
	maxPage     = 10000
)

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > maxPage {
		return 0, errorf(ErrInvalid, "limit %d is not from 1 to %d", limit, maxPage)
	}
	return cmp.Or(limit, defaultPage), nil
}

// numberedPage reads the request for a page of a list that is ordered by a number.
func numberedPage(after string, limit int) (number uint64, size int, err error) {
	if number, err = strconv.ParseUint(cmp.Or(after, "0"), 10, 64); err != nil {
		return 0, 0, errorf(ErrInvalid, "after=%.40q is no place in this list: pass the next of the page before", after)
	}
	size, err = pageSize(limit)
	return number, size, err
}

// cutPage keeps size items and, if there were more, gives the cursor of the last.
func cutPage[T any](items []T, size int, cursor func(T) string) (page []T, next string) {
	if len(items) <= size {
		return items, ""
	}
	return items[:size], cursor(items[size-1])
}

// convert never returns nil, so that an empty list is [] in JSON.
func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}

// timeOf reads a stored time, in which 0 means "not yet".
func timeOf(unixNano int64) time.Time {
	if unixNano == 0 {
		return time.Time{}
	}
	return time.Unix(0, unixNano).UTC()
}
