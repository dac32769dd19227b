package picture

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/webp"
)

const (
	pngType  = "image/png"
	jpegType = "image/jpeg"
)

// A format is a kind of picture file.
type format struct {
	name       string
	mediaType  string
	readHeader func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	// complete reports whether the file has its end. It decodes nothing.
	complete func(data []byte) bool
}

// formatOf tells the format by the first bytes. It returns nil for an unknown one.
func formatOf(data []byte) *format {
	start := string(data[:min(len(data), 12)])
	switch {
	case len(start) < 12:
		return nil
	case start[:8] == "\x89PNG\r\n\x1a\n":
		return &format{"PNG", pngType, png.DecodeConfig, png.Decode, completePNG}
	case start[:3] == "\xff\xd8\xff":
		return &format{"JPEG", jpegType, jpeg.DecodeConfig, jpeg.Decode, completeJPEG}
	case start[:6] == "GIF87a" || start[:6] == "GIF89a":
		return &format{"GIF", "image/gif", gif.DecodeConfig, gif.Decode, completeGIF}
	case start[:4] == "RIFF" && start[8:] == "WEBP":
		return &format{"WebP", "image/webp", webp.DecodeConfig, webp.Decode, completeWebP}
	}
	return nil
}

func (f *format) unreadable(cause error) error {
	return fmt.Errorf("the %s picture is damaged, or of a kind that cannot be read: %w", f.name, cause)
}

func completePNG(data []byte) bool {
	const lastChunk = "IEND\xae\x42\x60\x82"
	return bytes.LastIndex(data, []byte(lastChunk)) >= 0
}

// completeJPEG looks for the end marker after the headers, since a thumbnail among them has one too.
func completeJPEG(data []byte) bool {
	_, scan := splitJPEG(data)
	return bytes.LastIndex(scan, []byte("\xff\xd9")) >= 0
}

func completeGIF(data []byte) bool {
	return bytes.HasSuffix(data, []byte("\x00;"))
}

func completeWebP(data []byte) bool {
	declared := binary.LittleEndian.Uint32(data[4:])
	return int64(declared) <= int64(len(data)-8)
}

// splitJPEG returns a JPEG's EXIF block, if it has one, and all that follows its headers.
func splitJPEG(data []byte) (exif, scan []byte) {
	const (
		app1        = 0xe1
		startOfScan = 0xda
	)
	rest := data[2:]
	for len(rest) >= 4 {
		marker := rest[1]
		if rest[0] != 0xff || marker == 0xff {
			// Padding may come between two segments.
			rest = rest[1:]
			continue
		}
		if marker == startOfScan {
			return exif, rest
		}
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		block, isExif := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00"))
		if marker == app1 && isExif && exif == nil {
			exif = block
		}
		rest = rest[end:]
	}
	return exif, nil
}

// upright is the EXIF orientation of a picture that is stored as it is meant to be seen.
const upright = 1

// jpegOrientation returns a JPEG's EXIF orientation, from 1 to 8. Cameras store the sensor's pixels and say here how
// to turn them.
func jpegOrientation(data []byte) int {
	const (
		orientationTag = 0x0112
		entrySize      = 12
	)
	exif, _ := splitJPEG(data)
	if len(exif) < 8 {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := int64(order.Uint32(exif[4:]))
	if directory+2 > int64(len(exif)) {
		return upright
	}
	count := order.Uint16(exif[directory:])
	entries := exif[directory+2:]
	for range min(int(count), len(entries)/entrySize) {
		value := int(order.Uint16(entries[8:]))
		if order.Uint16(entries) == orientationTag && value >= 1 && value <= 8 {
			return value
		}
		entries = entries[entrySize:]
	}
	return upright
}
