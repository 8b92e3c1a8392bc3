package webhook

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// maxBody is the most that GitHub sends.
	maxBody       = 25 << 20
	signatureSize = sha256.Size

	chunkSize = 16 << 10
	// headChunks is how much of each body is charged to the budget for heads: more than nearly any delivery needs.
	headChunks = 8
	// The heads have a budget of their own, so that large uploads cannot crowd out ordinary deliveries.
	headBudget = 32 << 20
	tailBudget = 2 * maxBody
)

var (
	errSignature = errors.New("wrong signature")
	errTooLarge  = errors.New("body too large")
	errBusy      = errors.New("no memory for the body")
	errCutShort  = errors.New("body cut short")
)

type chunk [chunkSize]byte

// bodyReader holds bodies until their signature is known, within a fixed amount of memory. A body is charged as it
// arrives, not as it is declared, and its head and tail have separate budgets, so that a flood of large bodies
// cannot crowd out ordinary ones.
type bodyReader struct {
	secret       []byte
	heads, tails *semaphore.Weighted
	chunks       sync.Pool
}

func newBodyReader(secret string) *bodyReader {
	return &bodyReader{
		secret: []byte(secret),
		heads:  semaphore.NewWeighted(headBudget),
		tails:  semaphore.NewWeighted(tailBudget),
		chunks: sync.Pool{New: func() any { return new(chunk) }},
	}
}

// verified reads a body and, if the signature is right, passes it to use, which may not keep it.
func (b *bodyReader) verified(r io.Reader, signature []byte, use func(body []byte) error) error {
	var parts [][]byte
	defer func() {
		for i, part := range parts {
			b.chunks.Put((*chunk)(part[:chunkSize]))
			b.budget(i).Release(chunkSize)
		}
	}()
	mac := hmac.New(sha256.New, b.secret)
	for size, ended := 0, false; !ended; {
		if !b.budget(len(parts)).TryAcquire(chunkSize) {
			return errBusy
		}
		part, err := fill(r, b.chunks.Get().(*chunk))
		parts = append(parts, part)
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return errCutShort
		}
		if size += len(part); size > maxBody {
			return errTooLarge
		}
		mac.Write(part)
	}
	if !hmac.Equal(mac.Sum(nil), signature) {
		return errSignature
	}
	if len(parts) == 1 {
		return use(parts[0])
	}
	return use(bytes.Join(parts, nil))
}

func (b *bodyReader) budget(index int) *semaphore.Weighted {
	if index < headChunks {
		return b.heads
	}
	return b.tails
}

// fill differs from io.ReadFull in telling a body that ended from one that was cut short.
func fill(r io.Reader, c *chunk) (part []byte, err error) {
	size := 0
	for size < len(c) && err == nil {
		var n int
		n, err = r.Read(c[size:])
		size += n
	}
	return c[:size], err
}
