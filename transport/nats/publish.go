package nats

import "github.com/fairmatch/fairmatch/pml"

// maxFrame bounds a peer's turn with the publisher. It just holds the largest
// packet, so that the parts of a large message seldom need putting together.
const maxFrame = frameOverhead + prefixSize + pml.MaxPayload

// publish sends a frame to each peer in turn. The packets that gather while it
// is busy leave together.
func (t *Transport) publish() {
	var message []byte
	var serial uint64
	limit := t.frameLimit()
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		p := t.toPublish.take()
		switch {
		case p == nil && t.finished:
			return
		case p == nil:
			t.toPublish.wake.Wait()
			continue
		case p.rejection != "":
			serial++
			f := frame{src: t.config.rank, serial: serial, flags: rejectFlag}
			message = append(f.begin(message), p.rejection[:min(len(p.rejection), limit)]...)
			p.rejection = ""
		case p.failure != nil || !p.due():
			continue
		default:
			serial++
			message = p.link.next(message, t.config.rank, serial, limit)
			p.quiet = 0
			t.schedule(p)
		}

		t.mu.Unlock()
		message = t.sealer.seal(message, p.rank)
		// A frame that cannot leave is lost like any other, and found missing.
		_ = t.conn.Publish(p.subject, message)
		limit = t.frameLimit() // another server may allow less
		t.mu.Lock()
	}
}

func (t *Transport) frameLimit() int {
	return int(min(max(t.conn.MaxPayload(), minMaxPayload), maxFrame)) - frameOverhead
}
