// Package port keeps a port of the loopback address free for a server that starts later.
package port

import "net"

// A Reservation keeps the system from giving a port to anyone who asks for a free one.
// A server that names the port can listen on it, also after a restart.
type Reservation struct {
	Address *net.TCPAddr

	near, far net.Conn
}

// Reserve returns a reservation of a free port. The caller releases it.
//
// It closes the port's listener and keeps a connection that this has accepted. The port then
// counts as used, but servers set SO_REUSEADDR, with which only a listener is in their way.
func Reserve() (*Reservation, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()

	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	far, err := listener.Accept()
	if err != nil {
		near.Close()
		return nil, err
	}
	return &Reservation{Address: listener.Addr().(*net.TCPAddr), near: near, far: far}, nil
}

// Release ends the reservation.
func (r *Reservation) Release() {
	r.near.Close()
	r.far.Close()
}
