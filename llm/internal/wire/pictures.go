package wire

import (
	"bytes"
	"crypto/sha256"
	"image"
	"slices"
	"sync"

	"github.com/compose/compose/llm/internal/picture"
)

// mostScaledBytes bounds what a process keeps of the pictures that it has scaled.
const mostScaledBytes = 64 << 20

// scaledPictures spares the later runs of a session from scaling its pictures again.
var scaledPictures struct {
	sync.Mutex
	list []scaledPicture // the oldest first
	size int
}

type scaledPicture struct {
	sum       [sha256.Size]byte // of the original
	limits    picture.Limits
	mediaType string
	data      []byte
}

// fitPicture is [picture.Fit], with a memory for the pictures that had to shrink.
func fitPicture(data []byte, limits picture.Limits) (mediaType string, fitted []byte, err error) {
	if len(data) <= limits.Bytes && longestSide(data) <= limits.Side {
		return picture.Fit(data, limits)
	}
	scaled := scaledPicture{sum: sha256.Sum256(data), limits: limits}
	if scaled.recall() {
		return scaled.mediaType, scaled.data, nil
	}
	scaled.mediaType, scaled.data, err = picture.Fit(data, limits)
	if err == nil {
		scaled.remember()
	}
	return scaled.mediaType, scaled.data, err
}

// longestSide returns a picture's width or height from its header, or 0.
func longestSide(data []byte) int {
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return 0
	}
	return max(header.Width, header.Height)
}

// recall completes p if the same picture has been scaled to the same limits.
func (p *scaledPicture) recall() bool {
	scaledPictures.Lock()
	defer scaledPictures.Unlock()
	for _, kept := range scaledPictures.list {
		if kept.sum == p.sum && kept.limits == p.limits {
			*p = kept
			return true
		}
	}
	return false
}

func (p *scaledPicture) remember() {
	const mostPictures = 1000 // so that a search stays short
	kept := &scaledPictures
	kept.Lock()
	defer kept.Unlock()
	kept.list = append(kept.list, *p)
	kept.size += cap(p.data)
	for kept.size > mostScaledBytes || len(kept.list) > mostPictures {
		kept.size -= cap(kept.list[0].data)
		kept.list = slices.Delete(kept.list, 0, 1)
	}
}
