// Package picture makes an image fit what a model's host takes.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"math"
)

// maxPixels is the most pixels that a picture may have. A small file can declare any number of them, and decoding
// takes up to eight bytes for each.
const maxPixels = 70_000_000

// Limits are what a host takes. Zero means no limit.
type Limits struct {
	// Side is the most pixels in width and in height.
	Side int
	// Bytes is the largest size of the file, before any base64 encoding.
	Bytes int
}

// Fit returns a PNG, JPEG, GIF or WebP picture within the limits, and its media type as its content shows it.
//
// A picture that fits is returned as the same slice, without being decoded. Any other becomes a PNG or a JPEG of the
// same aspect, upright and as large as the limits allow; of an animated GIF that is the first frame. The same input
// always gives the same bytes, so a provider's prompt cache still hits.
//
// It is an error if the picture is in another format, is damaged, or has more than 70 million pixels.
func Fit(data []byte, limits Limits) (mediaType string, fitted []byte, err error) {
	format := formatOf(data)
	if format == nil {
		return "", nil, errors.New("the picture is not a PNG, JPEG, GIF or WebP file")
	}
	header, err := format.readHeader(bytes.NewReader(data))
	if err != nil {
		return "", nil, format.unreadable(err)
	}
	if header.Width < 1 || header.Height < 1 {
		return "", nil, format.unreadable(errors.New("it has no pixels"))
	}
	if header.Width > maxPixels/header.Height {
		return "", nil, fmt.Errorf("the picture has %d by %d pixels, and the limit is %d million in all",
			header.Width, header.Height, maxPixels/1_000_000)
	}

	if limits.Side <= 0 {
		limits.Side = math.MaxInt
	}
	if limits.Bytes <= 0 {
		limits.Bytes = math.MaxInt
	}
	longest := max(header.Width, header.Height)
	if longest <= limits.Side && len(data) <= limits.Bytes && format.complete(data) {
		return format.mediaType, data, nil
	}

	source, err := format.decode(bytes.NewReader(data))
	if err != nil {
		return "", nil, format.unreadable(err)
	}
	if source.Bounds().Empty() {
		return "", nil, format.unreadable(errors.New("it has no pixels"))
	}
	orientation := upright
	if format.mediaType == jpegType {
		orientation = jpegOrientation(data)
	}
	// A photograph gains nothing from being a PNG, while text and drawings stay sharper as one.
	_, photograph := source.(*image.YCbCr)
	return shrink(source, orientation, photograph, limits)
}

// shrink encodes source at ever smaller sizes until the file is small enough. It gives up some quality before it
// gives up pixels, since that keeps text legible for longer.
func shrink(source image.Image, orientation int, photograph bool, limits Limits) (string, []byte, error) {
	side := min(limits.Side, max(source.Bounds().Dx(), source.Bounds().Dy()))
	for {
		scaled := scale(source, side, orientation)
		if !photograph {
			file := cappedFile{limit: limits.Bytes}
			err := png.Encode(&file, scaled)
			if err == nil {
				return pngType, file.data, nil
			}
		}

		// A JPEG's header has 16 bits for a side.
		if side > math.MaxUint16 {
			side = math.MaxUint16
			continue
		}
		putOnWhite(scaled)
		var file bytes.Buffer
		for _, quality := range []int{85, 65} {
			file.Reset()
			err := jpeg.Encode(&file, scaled, &jpeg.Options{Quality: quality})
			if err != nil {
				return "", nil, fmt.Errorf("encoding the picture: %w", err)
			}
			if file.Len() <= limits.Bytes {
				return jpegType, file.Bytes(), nil
			}
		}
		if side == 1 {
			return "", nil, fmt.Errorf("the picture cannot be made as small as %d bytes", limits.Bytes)
		}
		// The size of the file goes roughly with the area.
		factor := 0.9 * math.Sqrt(float64(limits.Bytes)/float64(file.Len()))
		side = max(1, int(float64(side)*factor))
	}
}

// A cappedFile fails once it would pass its limit, which stops an encoder early.
type cappedFile struct {
	data  []byte
	limit int
}

func (f *cappedFile) Write(p []byte) (int, error) {
	if len(p) > f.limit-len(f.data) {
		return 0, bytes.ErrTooLarge
	}
	f.data = append(f.data, p...)
	return len(p), nil
}
