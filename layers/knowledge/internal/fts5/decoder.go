package fts5

// A decoder reads a record from the front. A read past the end gives a zero
// value and sets err, so a caller can check once after several reads.
type decoder struct {
	data []byte // what is left
	err  error
}

func (d *decoder) more() bool { return len(d.data) > 0 }

func (d *decoder) fail() {
	d.data = nil
	d.err = ErrDamaged
}

// varint reads one of SQLite's integers: seven bits a byte, the highest first.
// The nine-byte form is for numbers from 2^56, which no index here reaches.
func (d *decoder) varint() int64 {
	var n int64
	for i, b := range d.data[:min(len(d.data), 8)] {
		n = n<<7 | int64(b&0x7f)
		if b < 0x80 {
			d.data = d.data[i+1:]
			return n
		}
	}
	d.fail()
	return 0
}

// sum adds up the varints that are left.
func (d *decoder) sum() int64 {
	var total int64
	for d.more() {
		total += d.varint()
	}
	return total
}

func (d *decoder) bytes(n int64) []byte {
	if n > int64(len(d.data)) {
		d.fail()
		return nil
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}
