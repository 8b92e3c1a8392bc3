package gate

import (
	"context"
	"errors"
	"net"
	"sync"
)

const loopback = "127.0.0.1"

// ports is shared by every checkout in this process: the kernel may offer a port again until its service has bound it.
var ports = portPool{taken: map[int]bool{}}

type portPool struct {
	mu    sync.Mutex
	taken map[int]bool
}

func (p *portPool) reserve(ctx context.Context) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range 100 {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
		if err != nil {
			return 0, err
		}
		port := listener.Addr().(*net.TCPAddr).Port
		if err := listener.Close(); err != nil {
			return 0, err
		}
		if !p.taken[port] {
			p.taken[port] = true
			return port, nil
		}
	}
	return 0, errors.New("every port on offer is taken")
}

func (p *portPool) release(ports []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range ports {
		delete(p.taken, port)
	}
}
