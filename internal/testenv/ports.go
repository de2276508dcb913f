package testenv

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"
)

// The ports are below those that systems give to outgoing connections.
const lowestPort, blockSize, blocks = 11000, 50, 400

// ports hands out blocks of ports. A listener on a block's first port claims it
// for as long as this process runs, since test binaries run side by side.
var ports struct {
	sync.Mutex
	claims []net.Listener
	last   int
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// FreeAddr returns a loopback address on which nothing listens. It is not
// returned again, so it stays free while a server starts or restarts.
func FreeAddr(t testing.TB) string {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	for range 1000 {
		if ports.last == 0 || (ports.last+1)%blockSize == 0 {
			first := lowestPort + blockSize*rand.IntN(blocks)
			claim, err := net.Listen("tcp", loopback(first))
			if err != nil {
				continue
			}
			ports.claims = append(ports.claims, claim)
			ports.last = first
		}
		// Not a trial Listen, which a child forked meanwhile would hold open.
		ports.last++
		if !accepts(loopback(ports.last)) {
			return loopback(ports.last)
		}
	}
	t.Fatal("no free port")
	return ""
}

func accepts(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
