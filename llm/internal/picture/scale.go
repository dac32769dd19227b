package picture

import (
	"image"
	"image/draw"
)

// scale returns source turned upright, with a longer side of side pixels, which is at most the source's own.
//
// Each new pixel is the mean of the area that it covers, so thin lines fade and never vanish. The source is read a
// row at a time; the scalers of golang.org/x/image/draw that are as good need 32 bytes more for each pixel.
func scale(source image.Image, side, orientation int) *image.RGBA {
	bounds := source.Bounds()
	size := scaledSize(bounds.Size(), side)
	target := newTarget(size, orientation)
	row := image.NewRGBA(image.Rect(0, 0, bounds.Dx(), 1))
	narrowed := make([]uint8, 4*size.X)
	sums := make([]int64, 4*size.X)

	// In these units a source row is size.Y high and a new row bounds.Dy(), so every overlap is a whole number.
	height := int64(bounds.Dy())
	missing := height
	newY := 0
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		draw.Draw(row, row.Rect, source, image.Pt(bounds.Min.X, y), draw.Src)
		narrow(narrowed, row.Pix)
		weight := min(int64(size.Y), missing)
		for i, value := range narrowed {
			sums[i] += int64(value) * weight
		}
		missing -= weight
		if missing > 0 {
			continue
		}
		// A new row is complete. The rest of this source row starts the next.
		rest := int64(size.Y) - weight
		for i, value := range narrowed {
			target.Pix[target.offset(i/4, newY)+i%4] = uint8((sums[i] + height/2) / height)
			sums[i] = int64(value) * rest
		}
		missing = height - rest
		newY++
	}
	return target.RGBA
}

// scaledSize returns a size of the same aspect whose longer side is side.
func scaledSize(size image.Point, side int) image.Point {
	longest := int64(max(size.X, size.Y))
	scaled := func(length int) int {
		return max(1, int((int64(length)*int64(side)+longest/2)/longest))
	}
	return image.Pt(scaled(size.X), scaled(size.Y))
}

// narrow averages a row of RGBA pixels into one that is no longer, as scale does with the rows themselves.
func narrow(to, from []uint8) {
	if len(to) == len(from) {
		copy(to, from)
		return
	}
	width := int64(len(from) / 4)
	newWidth := int64(len(to) / 4)
	missing := width
	var sums [4]int64
	for x := 0; x < len(from); x += 4 {
		pixel := from[x : x+4]
		weight := min(newWidth, missing)
		for channel, value := range pixel {
			sums[channel] += int64(value) * weight
		}
		missing -= weight
		if missing > 0 {
			continue
		}
		rest := newWidth - weight
		for channel, value := range pixel {
			to[channel] = uint8((sums[channel] + width/2) / width)
			sums[channel] = int64(value) * rest
		}
		missing = width - rest
		to = to[4:]
	}
}

// A target is an upright picture whose pixels are addressed as the source stores them.
type target struct {
	*image.RGBA
	// origin is the offset of the stored picture's first pixel, and the steps lead right and down from it.
	origin, stepX, stepY int
}

func newTarget(stored image.Point, orientation int) target {
	var t target
	if orientation <= 4 {
		t.RGBA = image.NewRGBA(image.Rect(0, 0, stored.X, stored.Y))
		t.stepX = 4
		t.stepY = t.Stride
	} else {
		// The stored rows are the upright picture's columns.
		t.RGBA = image.NewRGBA(image.Rect(0, 0, stored.Y, stored.X))
		t.stepX = t.Stride
		t.stepY = 4
	}
	switch orientation {
	case 2, 3, 7, 8:
		t.origin += (stored.X - 1) * t.stepX
		t.stepX = -t.stepX
	}
	switch orientation {
	case 3, 4, 6, 7:
		t.origin += (stored.Y - 1) * t.stepY
		t.stepY = -t.stepY
	}
	return t
}

func (t *target) offset(x, y int) int {
	return t.origin + x*t.stepX + y*t.stepY
}

// putOnWhite makes a picture opaque. A JPEG has no transparency, and would show it as black, like the text on it.
func putOnWhite(picture *image.RGBA) {
	for i := 0; i < len(picture.Pix); i += 4 {
		pixel := picture.Pix[i : i+4]
		// The colours are multiplied by alpha already, so white adds the same to all four channels.
		white := 255 - pixel[3]
		for channel := range pixel {
			pixel[channel] += white
		}
	}
}
