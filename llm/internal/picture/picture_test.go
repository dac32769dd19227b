package picture_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/llm/internal/picture"
)

func filled(width, height int, c color.Color) *image.NRGBA {
	m := image.NewNRGBA(image.Rect(0, 0, width, height))
	paint(m, m.Rect, c)
	return m
}

func paint(m draw.Image, area image.Rectangle, c color.Color) {
	draw.Draw(m, area, image.NewUniform(c), image.Point{}, draw.Src)
}

func noise(width, height int) *image.NRGBA {
	m := image.NewNRGBA(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(m.Pix)
	return m
}

func encode(t testing.TB, format string, m image.Image) []byte {
	t.Helper()
	var file bytes.Buffer
	var err error
	switch format {
	case "png":
		err = png.Encode(&file, m)
	case "jpeg":
		err = jpeg.Encode(&file, m, nil)
	case "gif":
		err = gif.Encode(&file, m, nil)
	case "webp":
		return blankWebP(m.Bounds().Size())
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// blankWebP writes a lossless WebP whose five prefix codes have one symbol each, so that a pixel takes no bits.
func blankWebP(size image.Point) []byte {
	file := []byte("RIFF\x1c\x00\x00\x00WEBPVP8L\x10\x00\x00\x00\x2f")
	file = binary.LittleEndian.AppendUint32(file, uint32(size.X-1)|uint32(size.Y-1)<<14)
	return append(file, 0x88, 0x88, 0x08, 0, 0, 0, 0, 0, 0, 0, 0)
}

// fit returns the fitted picture, decoded, after checking what holds for every result.
func fit(t *testing.T, data []byte, limits picture.Limits) (string, image.Image) {
	t.Helper()
	mediaType, fitted, err := picture.Fit(data, limits)
	if err != nil {
		t.Fatal(err)
	}
	m, format, err := image.Decode(bytes.NewReader(fitted))
	if err != nil || mediaType != "image/"+format {
		t.Fatalf("a result of type %s decodes as %q: %v", mediaType, format, err)
	}
	if limits.Bytes > 0 && len(fitted) > limits.Bytes {
		t.Errorf("%d bytes are over %+v", len(fitted), limits)
	}
	if limits.Side > 0 && max(m.Bounds().Dx(), m.Bounds().Dy()) > limits.Side {
		t.Errorf("%v is over %+v", m.Bounds(), limits)
	}
	_, again, _ := picture.Fit(data, limits)
	if !bytes.Equal(fitted, again) {
		t.Error("the same input gave other bytes")
	}
	return mediaType, m
}

func grey(m image.Image, x, y int) uint8 {
	return color.GrayModel.Convert(m.At(x, y)).(color.Gray).Y
}

var formats = []string{"png", "jpeg", "gif", "webp"}

func TestPictureThatFitsIsUntouched(t *testing.T) {
	for _, format := range formats {
		data := encode(t, format, noise(40, 30))
		for _, limits := range []picture.Limits{{}, {Side: 40, Bytes: len(data)}} {
			mediaType, fitted, err := picture.Fit(data, limits)
			if err != nil || mediaType != "image/"+format || &fitted[0] != &data[0] {
				t.Errorf("%s within %+v: got a copy, or %q, %v", format, limits, mediaType, err)
			}
		}
	}
}

func TestScalingKeepsTheAspect(t *testing.T) {
	tests := []struct {
		format   string
		from, to image.Point
		want     string
	}{
		{"png", image.Pt(60, 900), image.Pt(7, 100), "image/png"},
		{"png", image.Pt(3000, 1), image.Pt(100, 1), "image/png"},
		{"jpeg", image.Pt(101, 101), image.Pt(100, 100), "image/jpeg"},
		{"gif", image.Pt(200, 50), image.Pt(100, 25), "image/png"},
		{"webp", image.Pt(300, 150), image.Pt(100, 50), "image/png"},
	}
	for _, test := range tests {
		mediaType, m := fit(t, encode(t, test.format, noise(test.from.X, test.from.Y)), picture.Limits{Side: 100})
		if mediaType != test.want || m.Bounds().Size() != test.to {
			t.Errorf("%+v: got %s of %v", test, mediaType, m.Bounds().Size())
		}
	}
}

func TestThinLinesSurviveScaling(t *testing.T) {
	for at := range 30 {
		page := filled(30, 30, color.White)
		paint(page, image.Rect(at, 0, at+1, 30), color.Black)
		paint(page, image.Rect(0, at, 30, at+1), color.Black)
		_, m := fit(t, encode(t, "png", page), picture.Limits{Side: 7})
		ink := 0.0
		for i := range 7 * 7 {
			ink += float64(255-grey(m, i%7, i/7)) / 255
		}
		// The two lines have 59 pixels.
		ink *= 30.0 * 30 / (7 * 7)
		if ink < 58 || ink > 60 {
			t.Errorf("lines at %d left the ink of %.1f pixels", at, ink)
		}
	}
}

func TestHeavyPictureBecomesAJPEGOnWhite(t *testing.T) {
	source := noise(200, 200)
	paint(source, image.Rect(0, 0, 100, 100), color.Transparent)
	for limit, smallest := range map[int]int{40_000: 200, 4_000: 60} {
		mediaType, m := fit(t, encode(t, "png", source), picture.Limits{Bytes: limit})
		if mediaType != "image/jpeg" || m.Bounds().Dx() < smallest || grey(m, 2, 2) < 250 {
			t.Errorf("within %d bytes: %s of %v with a corner of %v", limit, mediaType, m.Bounds(), m.At(2, 2))
		}
	}
}

func withOrientation(file []byte, order binary.AppendByteOrder, orientation uint16) []byte {
	exif := []byte("Exif\x00\x00MM")
	if order == binary.LittleEndian {
		exif = []byte("Exif\x00\x00II")
	}
	exif = order.AppendUint16(exif, 42)
	exif = order.AppendUint32(exif, 8)
	exif = order.AppendUint16(exif, 1)
	exif = order.AppendUint16(exif, 0x0112)
	exif = order.AppendUint16(exif, 3)
	exif = order.AppendUint32(exif, 1)
	exif = order.AppendUint16(exif, orientation)
	// The block ends as a thumbnail does.
	exif = append(exif, 0, 0, 0xff, 0xd9)
	return slices.Concat(file[:2], []byte{0xff, 0xe1, 0, byte(len(exif) + 2)}, exif, file[2:])
}

func TestJPEGIsTurnedUpright(t *testing.T) {
	source := filled(80, 40, color.White)
	paint(source, image.Rect(0, 0, 20, 20), color.Black)
	file := encode(t, "jpeg", source)
	want := []string{
		"40x20 top left", "40x20 top right", "40x20 bottom right", "40x20 bottom left",
		"20x40 top left", "20x40 top right", "20x40 bottom right", "20x40 bottom left",
	}
	for _, order := range []binary.AppendByteOrder{binary.BigEndian, binary.LittleEndian} {
		var got []string
		for orientation := range uint16(8) {
			_, m := fit(t, withOrientation(file, order, orientation+1), picture.Limits{Side: 40})
			size := m.Bounds().Size()
			corners := map[string]image.Point{
				"top left": {2, 2}, "top right": {size.X - 3, 2},
				"bottom left": {2, size.Y - 3}, "bottom right": {size.X - 3, size.Y - 3},
			}
			for name, at := range corners {
				if grey(m, at.X, at.Y) < 128 {
					got = append(got, fmt.Sprintf("%dx%d %s", size.X, size.Y, name))
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%v: the dark corner (-want +got):\n%s", order, diff)
		}
	}
}

func TestUnusablePictureIsAnError(t *testing.T) {
	whole := encode(t, "png", noise(64, 64))
	bomb := slices.Clone(whole)
	binary.BigEndian.PutUint32(bomb[16:], 50_000)
	binary.BigEndian.PutUint32(bomb[20:], 40_000)
	binary.BigEndian.PutUint32(bomb[29:], crc32.ChecksumIEEE(bomb[12:29]))
	photo := withOrientation(encode(t, "jpeg", noise(64, 64)), binary.BigEndian, 1)
	tests := []struct {
		data  []byte
		bytes int
		want  string
	}{
		{nil, 0, "not a PNG"},
		{[]byte("<svg xmlns='http://www.w3.org/2000/svg'/>"), 0, "not a PNG"},
		{whole[:20], 0, "PNG picture is damaged"},
		{whole[:200], 0, "PNG picture is damaged"},
		{photo[:len(photo)-200], 0, "JPEG picture is damaged"},
		{encode(t, "gif", noise(64, 64))[:1000], 0, "GIF picture is damaged"},
		{blankWebP(image.Pt(9, 9))[:26], 0, "WebP picture is damaged"},
		{bomb, 0, "50000 by 40000 pixels, and the limit is 70 million"},
		{whole, 10, "as small as 10 bytes"},
	}
	for _, test := range tests {
		_, _, err := picture.Fit(test.data, picture.Limits{Bytes: test.bytes})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func FuzzFit(f *testing.F) {
	for _, format := range formats {
		f.Add(encode(f, format, noise(12, 9)))
	}
	f.Add(withOrientation(encode(f, "jpeg", noise(12, 9)), binary.LittleEndian, 6))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, fitted, err := picture.Fit(data, picture.Limits{Side: 8, Bytes: 900})
		if err == nil && len(fitted) > 900 {
			t.Errorf("the result has %d bytes", len(fitted))
		}
	})
}

func BenchmarkFit(b *testing.B) {
	photo := encode(b, "jpeg", noise(4000, 3000))
	for name, limits := range map[string]picture.Limits{"fits": {}, "scaled": {Side: 2000}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _, err := picture.Fit(photo, limits)
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
