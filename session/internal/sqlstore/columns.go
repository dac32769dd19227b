package sqlstore

import (
	"encoding/json"
	"strings"
	"time"
)

// Nanos converts a time to its stored form.
func Nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0))) // after the year 2262 this saturates, where UnixNano would overflow
}

// TimeOf is the inverse of [Nanos].
func TimeOf(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

// EncodePath returns the stored form of an event's path, which is nil for an empty one.
func EncodePath(path []string) []byte {
	if len(path) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(path) // strings always encode
	return encoded
}

// ParseSteering reads a run's column steering, which has JSON strings, each followed by a comma.
func ParseSteering(column string) ([]string, error) {
	if column == "" {
		return nil, nil
	}
	var messages []string
	err := json.Unmarshal([]byte("["+strings.TrimSuffix(column, ",")+"]"), &messages)
	return messages, err
}
