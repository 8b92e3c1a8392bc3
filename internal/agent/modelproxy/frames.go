package modelproxy

import (
	"bytes"
	"encoding/binary"
	"encoding/json"

	"github.com/aws/smithy-go/eventstream"
)

const (
	// eventStreamType is how Bedrock streams: binary frames, each with one of Anthropic's events in base64.
	eventStreamType = "application/vnd.amazon.eventstream"
	// leastFrame and maxFrame are the format's own limits.
	leastFrame, maxFrame = 16, 24 << 20
)

// A frameReader takes the events out of Bedrock's stream, which it gets in pieces of any size.
type frameReader struct {
	pending bytes.Buffer
	// broken is set once the stream has stopped making sense. Its client can read no further either.
	broken bool
}

// events returns the events of the frames that data completes, one after the other.
func (f *frameReader) events(data []byte) (events []byte) {
	if !f.broken {
		f.pending.Write(data)
	}
	for !f.broken && f.pending.Len() >= leastFrame {
		size := int(binary.BigEndian.Uint32(f.pending.Bytes()))
		if f.broken = size < leastFrame || size > maxFrame; f.broken || f.pending.Len() < size {
			break
		}
		frame, err := eventstream.NewDecoder().Decode(bytes.NewReader(f.pending.Next(size)), nil)
		var chunk struct{ Bytes []byte }
		if f.broken = err != nil; json.Unmarshal(frame.Payload, &chunk) == nil {
			events = append(events, chunk.Bytes...)
		}
	}
	return events
}
